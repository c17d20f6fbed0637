"""The manual's examples run as written."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path
from shutil import copytree, ignore_patterns

import datasets
import pytest

from pipelines.__main__ import main

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    assert main(["run", "msdp_peg", "scale=smoke", f"out={folder / 'runs/msdp_peg'}"]) == 0
    return folder


@pytest.mark.parametrize(
    "page",
    [
        str(path.relative_to(ROOT))
        for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
        if blocks(path, "python") and path.name not in ("hub.md", "recipes.md")  # tested elsewhere
    ],
)
def test_python_examples(home, page, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", home / "cache")
    exec("\n".join(blocks(page, "python")), {})


def test_the_example_stage(tmp_path):
    (tmp_path / "lab.py").write_text(*blocks("docs/recipes.md", "python"))
    (tmp_path / "mine.yaml").write_text(*blocks("docs/recipes.md", "yaml"))
    command = [sys.executable, "-m", "pipelines", "run", "mine.yaml"]
    assert "force: done (peak" in subprocess.check_output(command, cwd=tmp_path, text=True)


def test_the_wheel_holds_the_recipes_and_the_reports_template(tmp_path):
    source = copytree(ROOT, tmp_path / "source", ignore=ignore_patterns(".*", "runs", "*.egg-info"))
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    packages = ("pipelines", "modules", "vtdata", "recipes")
    files = (path for name in packages for path in (source / name).rglob("*.*"))
    expected = {str(path.relative_to(source)) for path in files if path.suffix != ".pyc"}
    assert expected <= set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
