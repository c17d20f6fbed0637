"""Sends a folder to the Hugging Face Hub."""

import json
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from huggingface_hub import CardData, CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.repocard import RepoCard
from yaml import YAMLError

from vtdata import layout
from vtdata.card import dataset_card
from vtdata.errors import blaming, require
from vtdata.hub import LOG_IN, explained
from vtdata.manifest import Manifest
from vtdata.shard import Shards

FILES_A_COMMIT = 100
SECTION = re.compile(r"^## (Licence|Citation)\n(.*?)(?=^#+ |\Z)", re.MULTILINE | re.DOTALL)


@dataclass(kw_only=True)
class Publication:
    """Where something goes, and what its card says of its use.

    Args:
        repo: `user/name`
        public: Whether anyone may see it.
        license: The Hub's name for its licence, such as `cc-by-4.0`.
        citation: How to cite it. By default, a BibTeX entry for the repository.
    """

    repo: str
    public: bool = False
    license: str | None = None
    citation: str | None = None

    def __post_init__(self) -> None:
        named = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", self.repo, re.ASCII) is not None
        require(named, f"a repository is named like user/name, not {self.repo!r}")
        if (given := self.license) is not None:
            self.license = given.lower()
            known = re.fullmatch(r"[a-z0-9][a-z0-9.+-]*", self.license) is not None
            require(known, f"a licence is named like mit or cc-by-4.0, not {given!r}")

    def dataset(self, folder: Path) -> str:
        """Publish a dataset as it is now, even if a recording goes on. Returns its new address."""
        Manifest.read(folder)  # so that a fault is named in the user's own folder
        with tempfile.TemporaryDirectory() as scratch:
            last = {
                x: Path(shutil.copy(folder / x, scratch))
                for x in (layout.DATASET.header, layout.INDEX)
            }
            manifest = Manifest.read(Path(scratch))
            shards = Shards(folder, manifest.shards)
            bulk = {layout.shard_name(i): shards[i].path for i in range(len(manifest.shards))}
            usage = f'import vtdata\n\ndataset = vtdata.open("hf://datasets/{self.repo}")'
            lead = f"{len(manifest.index)} episodes.\n\n{fenced(usage, 'python')}"
            default = dataset_card(manifest.schema, manifest.encodings)
            return self.send("dataset", folder, bulk, last, default, lead)

    def send(
        self,
        kind: Literal["dataset", "model"],
        folder: Path,
        bulk: Mapping[str, Path],
        last: Mapping[str, Path],
        default_card: str,
        lead: str,
    ) -> str:
        """Upload these files and a card, and nothing else.

        `last`, and whatever replaces a file, go in one commit at the end, so that what was there
        stays readable. The Hub skips what it has, so a second try carries on.
        """
        place = f"{'datasets/' * (kind == 'dataset')}{self.repo}"
        own = folder / layout.CARD
        with blaming(own, ValueError, YAMLError):
            card = RepoCard(own.read_text("utf-8-sig") if own.exists() else default_card)
        card.data = CardData(**RepoCard(default_card).data.to_dict() | card.data.to_dict())
        require(
            bool(get_token()), f"publishing needs a Hugging Face token that may write: {LOG_IN}"
        )
        api, where = HfApi(), dict[str, Any](repo_id=self.repo, repo_type=kind)
        with explained(f"hf://{place}"):
            api.create_repo(**where, private=not self.public, exist_ok=True)
            before: Any = api.repo_info(**where, revision="main")
            require(
                self.public or before.private is not False,
                f"hf://{place} exists and is public; publish in public, or under another name",
            )
            old = {file.rfilename for file in before.siblings or ()}
            earlier = ""
            if layout.CARD in old:
                path = api.hf_hub_download(**where, filename=layout.CARD, revision=before.sha)
                earlier = Path(path).read_text("utf-8", "replace")
            new = [name for name in bulk if name not in old]
            for first in range(0, len(new), FILES_A_COMMIT):
                added = [
                    CommitOperationAdd(x, bulk[x]) for x in new[first : first + FILES_A_COMMIT]
                ]
                api.create_commit(**where, operations=added, commit_message="Add shards")
            text = self._completed(card, earlier, lead, f"https://huggingface.co/{place}")
            stale = sorted(x for x in old - set(bulk) if re.fullmatch(r"data/train-\d+\.tar", x))
            operations: list[Any] = [
                *(CommitOperationAdd(name, path) for name, path in bulk.items() if name in old),
                *(CommitOperationAdd(name, path) for name, path in last.items()),
                CommitOperationAdd(layout.CARD, text.encode()),
                *map(CommitOperationDelete, stale),
            ]
            commit = api.create_commit(
                **where, operations=operations, commit_message=f"Publish the {kind}"
            )
            if self.public and before.private:
                api.update_repo_settings(**where, private=False)
        return f"hf://{place}@{commit.oid}"

    def _completed(self, card: RepoCard, earlier: str, lead: str, url: str) -> str:
        """With a title, and the licence and citation: as given, or in the card, or as they were."""
        user, name = self.repo.split("/")
        was = re.search(r"^license: *(\S+)", earlier, re.MULTILINE)
        license = card.data["license"] = (
            self.license or card.data.get("license") or (was[1] if was else "unknown")
        )
        entry = (
            f"@misc{{{name},\n  author = {{{user}}},\n  title = {{{name}}},\n  url = {{{url}}}\n}}"
        )
        own, old = (dict(SECTION.findall(text)) for text in (card.text, earlier))
        given = self.citation and fenced(self.citation, "bibtex")
        sections = {
            "Licence": (not self.license and own.get("Licence"))
            or ("None has been given." if license == "unknown" else license),
            "Citation": given
            or own.get("Citation")
            or old.get("Citation")
            or fenced(entry, "bibtex"),
        }
        added = (f"## {title}\n\n{text.strip()}" for title, text in sections.items())
        body = "\n\n".join([f"# `{name}`", lead, SECTION.sub("", card.text).strip(), *added])
        return f"---\n{card.data.to_yaml()}\n---\n\n{body}\n"


def fenced(text: Any, language: str) -> str:
    """Text, or JSON, as a block of Markdown that nothing in it can close."""
    text = text if isinstance(text, str) else json.dumps(text, indent=1)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip()}\n{fence}"
