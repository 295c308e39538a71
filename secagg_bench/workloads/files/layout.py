"""Finding the clients' updates and sample counts in a file or folder, from headers alone."""

import json
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from secagg_bench.checks import suggest
from secagg_bench.errors import InputError
from secagg_bench.updates import check_same_shapes
from secagg_bench.workloads.files.readers import Contents, Stored, read_headers, reading

COUNT_NAMES = ("counts", "sample_counts", "num_samples", "n_samples", "num_examples", "weights")
COUNT_TEXT = (".txt", ".csv", ".json")
NOTES = (*COUNT_TEXT, ".md", ".log", ".yaml", ".yml")
LITTER = re.compile(r"\..*|~\$.*|.*~|thumbs\.db|desktop\.ini|__macosx|icon\r|.*:zone\.identifier")

Client: TypeAlias = dict[str | None, Stored]  # a state dict, or a bare array under the key None


@dataclass(frozen=True)
class Layout:
    updates: Stored | list[Client]  # one array of all clients, or each client's arrays
    names: list[str] | None  # what messages call the clients of a list
    shape: tuple[int, ...]  # (clients, d) or (rounds, clients, d)
    counts: Any  # not checked yet; None when there are none
    files: list[Path]  # everything that is read


def find_layout(path: Path, key: str | None, counts: str | None, guess_counts: bool) -> Layout:
    """`key` names the updates and `counts` the sample counts, where they are not obvious."""
    return (_folder if path.is_dir() else _single_file)(path, key, counts, guess_counts)


def _single_file(path: Path, key: str | None, counts: str | None, guess_counts: bool) -> Layout:
    contents = read_headers(path)
    entries = contents if isinstance(contents, dict) else {}
    if key is None and isinstance(contents, dict):
        key = _only_candidate(path, {name: entries[name] for name in entries if name != counts})
    chosen = _select(path, contents, key)
    place = str(path) if key is None else f"{key!r} in {path}"
    updates: Stored | list[Client]
    if isinstance(chosen, list):
        names = [f"client {index} of {place}" for index in range(len(chosen))]
        updates = [_client(item, name) for item, name in zip(chosen, names, strict=True)]
        shape = _common_shape(updates, names)
    else:
        if isinstance(chosen, Stored):
            chosen.check_real(place)
        if not isinstance(chosen, Stored) or len(chosen.shape) not in (2, 3):
            raise InputError(
                f"{place} is {_summary(chosen)}. Give a (clients, d) or (rounds, clients, d) "
                "array, a list of state dicts, or a folder with one file per client."
            )
        updates, names, shape = chosen, None, chosen.shape
    if guess_counts:
        others = {name: value for name, value in entries.items() if name != key}
        counts = _obvious_counts(path, [n for n in others if _are_counts(n, others[n], shape)])
    if counts is None:
        return Layout(updates, names, shape, None, [path])
    if counts in entries:
        return Layout(updates, names, shape, _load_counts(path, entries[counts]), [path])
    file = _counts_file(path, counts, path.parent)
    return Layout(updates, names, shape, _read_counts(file), [path, file])


def _folder(path: Path, key: str | None, counts: str | None, guess_counts: bool) -> Layout:
    with reading(path):
        listed = [file for file in path.iterdir() if not LITTER.fullmatch(file.name.lower())]
    count_files = [file.name for file in listed if file.stem.lower() in COUNT_NAMES]
    files = [f for f in listed if f.name not in count_files and f.suffix.lower() not in NOTES]
    if counts is not None:
        named = {(folder / Path(counts).expanduser()).resolve() for folder in (path, Path())}
        files = [file for file in files if file.resolve() not in named]
    _check_client_files(path, files)
    files.sort(key=_natural_order)
    contents = [read_headers(file) for file in files]
    first = contents[0] if isinstance(contents[0], dict) else {}
    inside = [name for name in first if name.lower() in COUNT_NAMES and _is_scalar(first[name])]
    if guess_counts:
        counts = _obvious_counts(path, count_files + inside)
    found, extra = None, []
    if counts in first:
        found = [
            np.squeeze(_load_counts(file, _select(file, held, counts)))
            for file, held in zip(files, contents, strict=True)
        ]
    elif counts is not None:
        extra = [_counts_file(path, counts, path)]
        found = _read_counts(extra[0])
    clients = [
        _client(_select(file, held, key), str(file), without=[*inside, counts])
        for file, held in zip(files, contents, strict=True)
    ]
    names = [str(file) for file in files]
    return Layout(clients, names, _common_shape(clients, names), found, files + extra)


def _check_client_files(folder: Path, files: Sequence[Path]) -> None:
    if not files:
        raise InputError(f"{folder} holds no update files. Put one file per client in it.")
    stems: dict[str, Path] = {}
    for file in sorted(files):
        if file.is_dir():
            raise InputError(f"{file} is a folder. {folder} must hold one file per client.")
        if (other := stems.setdefault(file.stem, file)) != file:
            raise InputError(f"{other} and {file} look like one client twice. Remove one.")


def _natural_order(file: Path) -> tuple[list[str | int], str]:
    """client_2 comes before client_10."""
    parts = re.split(r"(\d+)", file.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], file.name


def _select(path: Path, contents: Contents, key: str | None) -> Contents:
    if key is None:
        return contents
    if not isinstance(contents, dict):
        raise InputError(f"{path} is {_summary(contents)} without names, so it has no {key!r}.")
    if key not in contents:
        raise InputError(f"{path} has no entry {key!r}. {suggest(key, contents)}")
    return contents[key]


def _only_candidate(path: Path, entries: dict[str, Contents]) -> str:
    # A layer's weight matrix has two axes too, and its rows must not pass for clients.
    if any(re.search(r"(^|[./_])(weight|kernel|bias)$", name) for name in entries):
        raise InputError(
            f"{path} looks like one model's state dict. Give a folder with one such file per "
            "client, or name the array of all clients with key=."
        )
    candidates = []
    for name, value in entries.items():
        if isinstance(value, Stored) and value.dtype == "object":
            value.check_real(f"{name!r} in {path}")
        if isinstance(value, Stored) and len(value.shape) >= 2:
            candidates.append(name)
        if isinstance(value, list) and any(value):
            candidates.append(name)
    if len(candidates) > 1:
        raise InputError(
            f"{path} has several arrays that could be the updates: {_listed(candidates)}. "
            "Choose one with key=."
        )
    if not candidates:
        raise InputError(
            f"{path} has no (clients, d) array or list of clients among its entries "
            f"({_listed(list(entries))}). Stack the clients, or give a folder with one file each."
        )
    return candidates[0]


def _client(contents: Contents, place: str, without: Sequence[str | None] = ()) -> Client:
    if isinstance(contents, Stored):
        contents.check_real(place)
        if len(contents.shape) == 1:
            return {None: contents}
    if not isinstance(contents, dict):
        raise InputError(
            f"{place} is {_summary(contents)}. One client's update is a (d,) array or a state dict."
        )
    client: Client = {}
    for name, value in contents.items():
        if not isinstance(value, Stored):
            raise InputError(
                f"{name!r} in {place} is {_summary(value)}. Save only the state dict, or, in a "
                "folder of checkpoints, name it with key=."
            )
        if name not in without:
            value.check_real(f"{name!r} in {place}")
            client[name] = value
    return client


def _common_shape(clients: Sequence[Client], names: Sequence[str]) -> tuple[int, ...]:
    if not clients:
        return (0, 0)
    check_same_shapes([{key: a.shape for key, a in client.items()} for client in clients], names)
    return len(clients), sum(array.size for array in clients[0].values())


def _is_scalar(value: Contents) -> bool:
    return isinstance(value, Stored) and value.size == 1


def _are_counts(name: str, value: Contents, shape: tuple[int, ...]) -> bool:
    if name.lower() != "weights":
        return name.lower() in COUNT_NAMES
    # A model has weights too: d of them, or a state dict.
    if not isinstance(value, Stored) or len(value.shape) != 1:
        return False
    return value.size == shape[-2] or value.size != shape[-1]


def _obvious_counts(path: Path, candidates: Sequence[str]) -> str | None:
    if len(candidates) > 1:
        raise InputError(
            f"{path} has several sets of sample counts: {_listed(candidates)}. "
            "Choose one with counts=."
        )
    return candidates[0] if candidates else None


def _counts_file(path: Path, name: str, folder: Path) -> Path:
    for file in (folder / Path(name).expanduser(), Path(name)):
        if file.is_file():
            return file
    raise InputError(f"counts={name} is neither an array in {path} nor a file. Check the name.")


def _read_counts(file: Path) -> Any:
    if file.suffix.lower() not in COUNT_TEXT:
        contents = read_headers(file)
        if isinstance(contents, dict) and len(contents) == 1:
            [contents] = contents.values()
        return _load_counts(file, contents)
    try:
        if file.suffix.lower() == ".json":
            return json.loads(file.read_bytes())
        with warnings.catch_warnings(action="error"):  # An empty file is only a warning.
            return np.loadtxt(
                file, delimiter=",", comments=None, quotechar='"', encoding="utf-8-sig", ndmin=1
            )
    except (OSError, ValueError, UserWarning) as error:
        raise InputError(
            f"Cannot read sample counts from {file}: {str(error).rstrip('.')}. Give one number "
            "per line, in UTF-8 and without a header, or a JSON list."
        ) from error


def _load_counts(file: Path, contents: Contents) -> Any:
    if not isinstance(contents, Stored) or len(contents.shape) > 1:
        raise InputError(
            f"The sample counts in {file} are {_summary(contents)}. Give one number per client."
        )
    contents.check_real(f"The array of sample counts in {file}")
    return contents.load().tolist()


def _summary(contents: Contents) -> str:
    if isinstance(contents, Stored):
        return f"an array of shape {contents.shape}"
    if isinstance(contents, dict):
        return f"a dict of {_listed(list(contents))}"
    return "not an array" if contents is None else f"a list of {len(contents)} items"


def _listed(names: Sequence[str]) -> str:
    return ", ".join([*map(repr, names[:6]), *["..."] * (len(names) > 6)]) or "nothing"
