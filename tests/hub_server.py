"""A stand-in for the Hugging Face Hub on loopback, with as much of its API as the clients use."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN = "hf_stand_in"
REPO = r"(?P<repo>(?:datasets/)?[\w.-]+/[\w.-]+?)"


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)  # hash: {path: content}, oldest first

    def commit(self, files):
        name = hashlib.sha1(f"{id(self)} {len(self.commits)}".encode()).hexdigest()
        self.commits[name] = files
        return name

    @property
    def head(self):
        return list(self.commits)[-1]

    @property
    def files(self):
        return self.commits[self.head]


class Hub(ThreadingHTTPServer):
    """`uploads` and `downloads` list what was moved. After `patience` uploads, it refuses them."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.uploads, self.downloads = {}, {}, [], []
        self.patience = float("inf")


def described(path, content):
    entry = {"type": "file", "path": path, "size": len(content)}
    entry["oid"] = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    if is_large(path):
        entry["lfs"] = {
            "oid": hashlib.sha256(content).hexdigest(),
            "size": len(content),
            "pointerSize": 130,
        }
    return entry


def is_large(path):
    return path.endswith((".tar", ".npy", ".safetensors"))


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body if self.command != "HEAD" else b"")

    def refuse(self, status, code):
        self.answer({"error": code}, status, X_Error_Code=code, X_Error_Message=code)

    def route(self):
        hub, path = self.server, unquote(urlsplit(self.path).path).replace("/api/models/", "/api/")
        self.body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        trusted = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if path == "/api/validate-yaml":
            return self.answer({})
        if path.startswith("/blobs/"):
            return self.put_blob(path.removeprefix("/blobs/"))
        if path == "/api/repos/create":
            return (
                self.create(json.loads(self.body)) if trusted else self.refuse(401, "Invalid token")
            )
        routes = (
            rf"/api/{REPO}/(?P<verb>revision|tree|preupload|commit|paths-info)/(?P<at>[^/]+)/?(?P<rest>.*)",
            rf"/{REPO}/(?P<verb>resolve)/(?P<at>[^/]+)/(?P<rest>.+)",
            rf"/{REPO}\.git/info/lfs/objects/(?P<verb>batch)",
            rf"/api/{REPO}/(?P<verb>settings)",
            rf"/api/{REPO}",
        )
        found = next(filter(None, (re.fullmatch(route, path) for route in routes)), None)
        parts = found.groupdict() if found else {}
        repo = hub.repos.get(parts.get("repo"))
        if repo is None or (repo.private and not trusted):
            return self.refuse(404, "RepoNotFound")
        at = repo.head if parts.get("at", "main") == "main" else parts["at"]
        if at not in repo.commits:
            return self.refuse(404, "RevisionNotFound")
        self.name, self.repo, self.at, self.files = parts["repo"], repo, at, repo.commits[at]
        return getattr(self, parts.get("verb", "revision").replace("-", "_"))(parts.get("rest"))

    do_GET = do_HEAD = do_POST = do_PUT = route

    def create(self, asked):
        name = (
            "datasets/" * (asked.get("type") == "dataset")
            + f"{asked['organization']}/{asked['name']}"
        )
        exists = name in self.server.repos
        if not exists:
            private = asked.get("private") or asked.get("visibility") == "private"
            self.server.repos[name] = Repo(private)
            self.server.repos[name].commit({".gitattributes": b""})
        self.answer({"url": f"{self.server.url}/{name}"}, 409 if exists else 200)

    def revision(self, _):
        siblings = [{"rfilename": path} for path in self.files]
        about = {
            "id": self.name.removeprefix("datasets/"),
            "sha": self.at,
            "private": self.repo.private,
        }
        self.answer(about | {"siblings": siblings})

    def settings(self, _):
        asked = json.loads(self.body)
        self.repo.private = asked.get("private") or asked.get("visibility") == "private"
        self.answer({})

    def entries(self):
        folders = {path.rpartition("/")[0] for path in self.files} - {""}
        listed = [{"type": "directory", "path": folder, "oid": "0" * 40} for folder in folders]
        return listed + [described(*file) for file in self.files.items()]

    def tree(self, folder):
        deep = "recursive=true" in self.path.lower()
        below = [x for x in self.entries() if x["path"].startswith(folder and f"{folder}/")]
        found = [x for x in below if deep or x["path"].rpartition("/")[0] == folder]
        self.answer(found) if found else self.refuse(404, "EntryNotFound")

    def paths_info(self, _):
        asked = (
            json.loads(self.body) if self.body.startswith(b"{") else parse_qs(self.body.decode())
        )
        self.answer([entry for entry in self.entries() if entry["path"] in asked["paths"]])

    def resolve(self, path):
        if path not in self.files:
            return self.refuse(404, "EntryNotFound")
        content = self.files[path]
        headers = {"ETag": f'"{described(path, content)["oid"]}"', "X_Repo_Commit": self.at}
        self.server.downloads += [path] * (self.command == "GET")
        if not (part := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            return self.answer(content, **headers)
        first, last = int(part[1]), min(int(part[2] or len(content)), len(content) - 1)
        headers["Content_Range"] = f"bytes {first}-{last}/{len(content)}"
        return self.answer(content[first : last + 1], 206, **headers)

    def preupload(self, _):
        files = []
        for path in (file["path"] for file in json.loads(self.body)["files"]):
            known = described(path, self.files[path]) if path in self.files else {}
            mode = {"uploadMode": "lfs" if is_large(path) else "regular", "shouldIgnore": False}
            files.append({"path": path, "oid": known.get("lfs", known).get("oid")} | mode)
        self.answer({"files": files})

    def batch(self, _):
        objects = json.loads(self.body)["objects"]
        for blob in objects:
            if blob["oid"] not in self.server.blobs:
                blob["actions"] = {"upload": {"href": f"{self.server.url}/blobs/{blob['oid']}"}}
        self.answer({"transfer": "basic", "objects": objects})

    def put_blob(self, name):
        if len(self.server.uploads) >= self.server.patience:
            return self.refuse(400, "The connection was lost")
        self.server.blobs[name] = self.body
        self.server.uploads.append(name)
        return self.answer({})

    def commit(self, _):
        files = dict(self.files)
        for line in map(json.loads, self.body.splitlines()):
            value = line["value"]
            if line["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                files[value["path"]] = self.server.blobs[value["oid"]]
            elif line["key"] == "deletedFile":
                del files[value["path"]]
        name = self.repo.commit(files)
        self.answer(
            {"commitOid": name, "commitUrl": f"{self.server.url}/{self.name}/commit/{name}"}
        )
