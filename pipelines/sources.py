"""Fingerprints the code that classes depend on, by reading it and never importing it."""

import ast
import hashlib
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec, resolve_name
from itertools import accumulate, chain
from pathlib import Path

OURS = {"pipelines", "modules", "vtdata"}
FRAMEWORKS = {"torch", "lightning", "torchrl", "torchmetrics"}  # never read, even if named
SIMULATORS = {"mujoco": "mujoco-core", "robosuite": "robosuite"}  # import name: distribution


class Sources:
    """Python files as they were when first read.

    Imports are followed through our packages, the packages of the classes asked about, and all
    code that is not installed. Of other libraries, only a simulator counts, by its version.
    """

    def __init__(self) -> None:
        self._read, self._locate = cache(_read), cache(_locate)
        self._imports, self._digests = cache(_imports), cache(_digests)

    def fingerprint(self, class_paths: Iterable[str]) -> dict[str, str]:
        """A digest of each module that the classes reach. Comments and docstrings do not count."""
        pending = [(module, name) for module, _, name in (p.rpartition(".") for p in class_paths)]
        followed = frozenset(
            OURS | {module.partition(".")[0] for module, _ in pending} - FRAMEWORKS
        )
        digests: dict[str, str] = {}
        seen = set()
        while pending:
            module, name = target = pending.pop()
            if target in seen:
                continue
            seen.add(target)
            if (top := module.partition(".")[0]) in SIMULATORS:
                digests[top] = version(SIMULATORS[top])
            elif name and self._locate(f"{module}.{name}", followed):
                pending.append((f"{module}.{name}", ""))
            elif path := self._locate(module, followed):
                tree, is_package = self._read(path), path.stem == "__init__"
                imports = self._imports(tree, module if is_package else module.rpartition(".")[0])
                if is_package and name in imports and not _defines(tree, name):
                    pending += imports[name]  # only passed on, so the other exports do not count
                else:
                    digests[module] = self._digests(tree)[0]
                    pending += chain.from_iterable(imports.values())

        lineages = (accumulate(module.split("."), "{}.{}".format) for module, _ in seen)
        for parent in set(chain.from_iterable(lineages)):
            if (path := self._locate(parent, followed)) and path.stem == "__init__":
                digests[f"{parent}.__init__"] = self._digests(self._read(path))[1]
        return dict(sorted(digests.items()))


def _read(path: Path) -> ast.Module:
    return _WithoutProse().visit(ast.parse(path.read_bytes(), path))


class _WithoutProse(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node


def _digests(tree: ast.Module) -> tuple[str, str]:
    """Of all of a file, and of what importing it runs besides importing and exporting names."""
    lines = list(map(ast.unparse, tree.body))
    own = [line for line in lines if not line.startswith(("import ", "from ", "__all__"))]
    whole, part = (hashlib.sha256("\n".join(x).encode()).hexdigest()[:16] for x in (lines, own))
    return whole, part


def _locate(module: str, followed: frozenset[str]) -> Path | None:
    """A module's file, if its code counts."""
    package, *inner = module.split(".")
    spec = None if package in (*sys.stdlib_module_names, "__main__") else find_spec(package)
    if spec is None:
        return None
    files = [Path(spec.origin)] if spec.origin and not inner else []
    for root in spec.submodule_search_locations or ():
        place = Path(root, *inner)
        files += [place / "__init__.py", place.with_suffix(".py")] if inner else []
    for file in files:
        installed = {"site-packages", "dist-packages"} & set(file.parts)
        if (package in followed or not installed) and file.suffix == ".py" and file.is_file():
            return file
    return None


def _imports(tree: ast.Module, package: str) -> dict[str, list[tuple[str, str]]]:
    """For each name that imports bind anywhere in a file, the (module, name) that it comes from."""
    bound: dict[str, list[tuple[str, str]]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                bound.setdefault(alias.asname or alias.name, []).append((alias.name, ""))
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                bound.setdefault(alias.asname or alias.name, []).append((module, alias.name))
    return bound


def _defines(tree: ast.Module, name: str) -> bool:
    return any(
        (isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == name)
        or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id == name)
        for node in ast.walk(tree)
    )
