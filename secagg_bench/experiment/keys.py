"""The key that a cell is stored under. It changes with anything that could change the result."""

import ast
import functools
import hashlib
import importlib.util
import inspect
import json
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import secagg_bench
from secagg_bench.attacks.base import Attack
from secagg_bench.experiment.cell import GROUPS, locate
from secagg_bench.workloads.options import locate_model

INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def cell_key(config: Mapping[str, Any], fingerprint: str) -> str:
    """Of the config, the inputs' contents, the source of plug-ins and the toolkit's own."""
    parts: list[object] = [locate(group, config[group]) for group in GROUPS]
    if isinstance(model := config["workload"].get("model"), Mapping):
        parts.append(locate_model(model))
    plug_ins = [_plug_in_digest(inspect.getmodule(part)) for part in parts]
    return digest(config, fingerprint, plug_ins, _toolkit_digest())


@functools.cache
def _toolkit_digest() -> str:
    """Of all code that can change a result, which the report's cannot."""
    folders = [Path(secagg_bench.__file__).parent, Path(inspect.getfile(Attack)).parent]
    return _files_digest(
        file
        for folder in folders
        for file in sorted(folder.rglob("*.py"))
        if file.relative_to(folder).parts[0] not in ("report", "attacks", "conf")
    )


def _plug_in_digest(module: ModuleType | None) -> str:
    """Of a user's module, and of all that it imports from outside the installed packages."""
    found: dict[str, Path] = {}
    waiting = [module]
    while waiting:
        one = waiting.pop()
        file = Path(getattr(one, "__file__", None) or "")
        if one is None or one.__name__ in found or file.suffix != ".py":
            continue
        installed = any(file.is_relative_to(folder) for folder in INSTALLED)
        if not one.__name__.startswith("secagg_bench") and (one is module or not installed):
            found[one.__name__] = file
            waiting += map(sys.modules.get, _imports(file, one.__package__))
    return _files_digest(found[name] for name in sorted(found))


def _imports(file: Path, package: str | None) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            home = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (home, *(f"{home}.{alias.name}" for alias in node.names))


def _files_digest(files: Iterable[Path]) -> str:
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in files])
