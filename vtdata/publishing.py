"""Sends a folder to the Hugging Face Hub."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.repocard import RepoCard
from yaml import YAMLError

from vtdata import layout
from vtdata.card import dataset_card
from vtdata.dataset import Dataset
from vtdata.errors import blaming, require
from vtdata.hub import LOG_IN, explained


class Publication:
    """Where something goes, and what its card says of its use.

    Args:
        repo: `user/name`
        public: Whether anyone may see it.
        license: The Hub's name for its licence, such as `cc-by-4.0`.
        citation: How to cite it. By default, a BibTeX entry for the repository.
    """

    def __init__(
        self,
        repo: str,
        public: bool = False,
        license: str | None = None,
        citation: str | None = None,
    ) -> None:
        named = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repo, re.ASCII) is not None
        require(named, f"a repository is named like user/name, not {repo!r}")
        known = (
            license is None or re.fullmatch(r"[a-z0-9][a-z0-9.+-]*", license.lower()) is not None
        )
        require(known, f"a licence is named like mit or cc-by-4.0, not {license!r}")
        self.repo, self.public, self.citation = repo, public, citation
        self.license = license and license.lower()

    def dataset(self, folder: Path) -> str:
        """Publish a dataset, and return its address at the new commit."""
        dataset = Dataset(folder)
        shards = [layout.shard_name(i) for i in range(len(dataset.shards.records))]
        for number in range(len(shards)):
            dataset.shards[number]  # which checks its hash
        usage = f'import vtdata\n\ndataset = vtdata.open("hf://datasets/{self.repo}")'
        card = self.card(
            "dataset",
            folder,
            dataset_card(dataset.schema, dataset.encodings),
            f"{len(dataset)} episodes.\n\n{fenced(usage, 'python')}",
        )
        return self.send("dataset", folder, card, shards, [layout.INDEX, layout.DATASET.header])

    def card(self, kind: Literal["dataset", "model"], folder: Path, default: str, lead: str) -> str:
        """The folder's own card or else the default, with a title, a licence and a citation."""
        own = folder / layout.CARD
        with blaming(own, ValueError, YAMLError):
            card = RepoCard(own.read_text("utf-8-sig") if own.exists() else default)
        data = RepoCard(default).data.to_dict() | card.data.to_dict()
        data["license"] = self.license or data.get("license") or "unknown"
        user, name = self.repo.split("/")
        url = f"https://huggingface.co/{'datasets/' * (kind == 'dataset')}{self.repo}"
        entry = (
            f"@misc{{{name},\n  author = {{{user}}},\n  title = {{{name}}},\n  url = {{{url}}}\n}}"
        )
        sections = {
            "Licence": "None has been given." if data["license"] == "unknown" else data["license"],
            "Citation": fenced(self.citation or entry, "bibtex"),
        }
        added = (
            f"## {title}\n\n{text}"
            for title, text in sections.items()
            if f"# {title}" not in card.text
        )
        body = "\n\n".join([f"# `{name}`", lead, card.text.strip(), *added])
        return f"---\n{type(card.data)(**data).to_yaml()}\n---\n\n{body}\n"

    def send(
        self,
        kind: Literal["dataset", "model"],
        folder: Path,
        card: str,
        bulk: Sequence[str],
        last: Sequence[str],
    ) -> str:
        """Upload the named files and no others. `last`, which make the rest readable, go last.

        The Hub skips what it has, so doing it again after an interruption carries on.
        """
        address = f"hf://{'datasets/' * (kind == 'dataset')}{self.repo}"
        require(
            bool(get_token()), f"publishing needs a Hugging Face token that may write: {LOG_IN}"
        )
        api, where = HfApi(), dict[str, Any](repo_id=self.repo, repo_type=kind)
        with explained(address):
            api.create_repo(**where, private=not self.public, exist_ok=True)
            before: Any = api.repo_info(**where, revision="main")
            require(
                self.public or before.private is not False,
                f"{address} exists and is public; say that you publish in public, or name another",
            )
            if bulk:
                message = "Add shards"
                api.upload_folder(
                    **where, folder_path=folder, allow_patterns=list(bulk), commit_message=message
                )
            old = {file.rfilename for file in before.siblings or ()}
            stale = sorted(x for x in old - set(bulk) if re.fullmatch(r"data/train-\d+\.tar", x))
            operations: list[Any] = [
                *(CommitOperationAdd(name, folder / name) for name in last),
                CommitOperationAdd(layout.CARD, card.encode()),
                *map(CommitOperationDelete, stale),
            ]
            commit = api.create_commit(
                **where, operations=operations, commit_message=f"Publish the {kind}"
            )
            if self.public and before.private:
                api.update_repo_settings(**where, private=False)
        return f"{address}@{commit.oid}"


def fenced(text: Any, language: str) -> str:
    """Text, or JSON, as a block of Markdown that nothing in it can close."""
    text = text if isinstance(text, str) else json.dumps(text, indent=1)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip()}\n{fence}"
