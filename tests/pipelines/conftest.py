import json
import sys
import textwrap

import pytest

from pipelines.__main__ import main

STAGES = """
from pathlib import Path
from pipelines.stages import Stage

class Write(Stage):
    incidental = ("workers",)

    def __init__(self, text: str, spare: int = 0, workers: int = 1, seed: int = 0):
        self.text = text

    def run(self, out):
        (out / "text").write_text(self.text)
        if Path("fail").exists():
            (out / "debris").touch()
            raise KeyboardInterrupt
        return {"length": len(self.text)}
"""
SHOUT = """
from pathlib import Path
from pipelines.stages import Stage
from .loudness import louder

class Shout(Stage):
    def __init__(self, source: Path):
        self.source = source

    def run(self, out):
        (out / "text").write_text(louder((self.source / "text").read_text()))
        return {}
"""
RECIPE = """
stages:
  first: {class_path: lab.Write, init_args: {text: hello}}
  second: {class_path: lab.Shout, init_args: {source: "${stage:first}"}}
"""


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A user's folder with two quick stages of their own, and a recipe."""
    files = {
        "lab/__init__.py": "from lab.shout import Shout\nfrom lab.write import Write\n",
        "lab/write.py": STAGES,
        "lab/shout.py": SHOUT,
        "lab/loudness.py": "def louder(text):\n    return text.upper()\n",
        "recipe.yaml": RECIPE,
    }
    (tmp_path / "lab").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(textwrap.dedent(text))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in [name for name in sys.modules if name.split(".")[0] == "lab"]:
        del sys.modules[name]


@pytest.fixture(scope="session")
def run():
    """Runs a recipe as the command line does, and returns the stages that were not cached."""

    def call(recipe, out, *arguments):
        assert main(["run", str(recipe), f"out={out}", *arguments]) == 0
        with open(f"{out}/metrics.json") as file:  # noqa: PTH123
            return [name for name, stage in json.load(file).items() if not stage["cached"]]

    return call
