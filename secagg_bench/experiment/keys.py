"""The key that a cell is stored under. It changes with anything that could change the result."""

import ast
import functools
import importlib.util
import inspect
import os
import site
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import secagg_bench
from secagg_bench.attacks.base import Attack
from secagg_bench.experiment.cell import GROUPS, build, locate
from secagg_bench.results.provenance import digest, installed, versions
from secagg_bench.workloads.file.readers import digest_files
from secagg_bench.workloads.options import locate_model

# A larger package, such as torch outside site-packages, is hashed whole: parsing it takes minutes.
LIBRARY_FILES = 100
INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def inputs_digest(config: Mapping[str, Any], fingerprint: str) -> str:
    """Of all but the config: the workload's files, plug-ins, the toolkit and its libraries."""
    parts: list[tuple[object, Mapping[str, Any]]] = [
        (locate(group, config[group]), config[group]) for group in GROUPS
    ]
    if isinstance(model := config["workload"].get("model"), Mapping):
        parts.append((locate_model(model), model))
    scheme = build("scheme", config["scheme"])
    parts += [(part, config["scheme"]) for part in scheme.traits.plug_ins]
    plug_ins = [
        (_source_digest(module), digest_files(_named_files(options)))
        for part, options in parts
        if (module := inspect.getmodule(part)) and _top(module.__name__) != secagg_bench.__name__
    ]
    libraries = versions() | installed(scheme.packages)
    return digest(fingerprint, plug_ins, _toolkit_digest(), libraries)


@functools.cache
def _toolkit_digest() -> str:
    """Of all code that can change a result, which the report's cannot."""
    folders = [Path(secagg_bench.__file__).parent, Path(inspect.getfile(Attack)).parent]
    return digest_files(
        file
        for folder in folders
        for file in sorted(folder.rglob("*.py"))
        if file.relative_to(folder).parts[0] not in ("report", "attacks", "conf")
    )


def _named_files(options: Mapping[str, Any]) -> Iterator[Path]:
    """The files that a plug-in's options name, such as a codebook."""
    for key, value in sorted(options.items()):
        if isinstance(value, Mapping):
            yield from _named_files(value)
        elif key != "name" and isinstance(value, str) and os.path.isfile(value):  # noqa: PTH113
            yield Path(value)


@functools.cache
def _source_digest(module: ModuleType) -> str:
    """Of a user's module and the user's modules that it imports, even inside a function.

    It is taken once, so it stands for the code that this process has loaded.
    """
    home = _top(module.__name__)
    waiting = [Path(module.__file__ or ""), *_modules(module.__name__, home)]
    found: dict[Path, None] = {}
    while waiting:
        if (file := waiting.pop()) in found or file.suffix != ".py" or not file.is_file():
            continue
        found[file] = None
        if len(package := _package_files(_package_of(file))) > LIBRARY_FILES:
            found |= dict.fromkeys(package)
        else:
            waiting += _imports(file, home)
    return digest_files(found)


def _package_of(file: Path) -> Path:
    """The top of the package that holds `file`, or the file if it stands alone."""
    return _package_of(file.parent) if (file.parent / "__init__.py").is_file() else file


@functools.cache
def _package_files(package: Path) -> list[Path]:
    return sorted(package.rglob("*.py"))


def _imports(file: Path, home: str) -> Iterator[Path]:
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except SyntaxError:  # the cell that imports it fails, and says so
        return
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = node.module if isinstance(node, ast.ImportFrom) else None
            for alias in node.names:
                name = f"{start}.{alias.name}" if start else alias.name
                if level := getattr(node, "level", 0):
                    yield from _below(list(file.parents)[level - 1 : level], name.split("."))
                else:
                    yield from _modules(name, home)


def _modules(name: str, home: str) -> Iterator[Path]:
    """The files that importing `name` could run, if they are the user's. Imports nothing."""
    top, *rest = name.split(".")
    spec = None if top in ("__main__", secagg_bench.__name__) else importlib.util.find_spec(top)
    if spec is not None:
        folders = map(Path, spec.submodule_search_locations or ())
        for file in (Path(spec.origin or ""), *_below(folders, rest)):
            if top == home or not any(map(file.is_relative_to, INSTALLED)):
                yield file


def _below(folders: Iterable[Path], parts: Sequence[str]) -> Iterator[Path]:
    for folder in folders:
        yield folder / "__init__.py"
        for part in parts:
            yield from (folder / f"{part}.py", folder / part / "__init__.py")
            folder /= part


def _top(name: str) -> str:
    return name.partition(".")[0]
