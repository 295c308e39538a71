"""Finding the clients' updates, sample counts and base model in files, before loading them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from secagg_bench.base.checks import check_memory, user_path
from secagg_bench.base.errors import InputError
from secagg_bench.base.updates import check_same_shapes
from secagg_bench.workloads.file import tensors
from secagg_bench.workloads.file.counts import load_counts, read_counts
from secagg_bench.workloads.file.folders import (
    SENT_OUT,
    client_files,
    holds_counts,
    is_pattern,
    is_recorded,
    list_folder,
)
from secagg_bench.workloads.file.readers import (
    POSITION,
    Contents,
    Stored,
    natural_order,
    read_headers,
)
from secagg_bench.workloads.file.tensors import Client, children, leaves, listed, plain, select

EQUAL = "equal"  # as `counts`: every client weighs the same, whatever the files hold
LIMITS = {"rounds": 100_000, "clients": 1_000_000, "entries per update": 2**31 - 1}


@dataclass
class Layout:
    """What `path` holds. The other options are those of `FileWorkload`."""

    path: Path
    key: str | None
    patterns: Sequence[str]
    counts_name: str | None  # None until one is found
    base_name: str | None
    changes: bool  # whether the user says that the values are changes
    # What `find` fills in:
    stack: Stored | None = None  # one array of all clients
    clients: dict[str, Client] = field(default_factory=dict)  # or each, as messages call it
    labels: list[str] = field(default_factory=list)  # the clients' own names, if they have any
    counts: Any = None  # not checked yet
    base: Client | None = None
    shared: list[str] = field(default_factory=list)  # tensors that repeat another
    left_out: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # everything that is read

    @property
    def first(self) -> Client:
        return next(iter(self.clients.values()), {})

    @property
    def shape(self) -> tuple[int, ...]:
        """(clients, d) or (rounds, clients, d)."""
        if self.stack:
            return self.stack.shape
        return len(self.clients), sum(array.size for array in self.first.values())

    def find(self) -> "Layout":
        many = self.path.is_dir() or is_pattern(self.path)
        folder, entries = self._folder() if many else (self.path.parent, self._single_file())
        if self.counts is None and self.counts_name not in (None, EQUAL):
            name = str(self.counts_name)
            source = entries[name] if name in entries else self._file("counts", name, folder)
            self.counts = read_counts(source, self.labels, self.path)
        if self.base_name in entries:
            self._match_base(entries[self.base_name])
        elif self.base_name is not None:
            self._match_base(read_headers(self._file("base", self.base_name, folder)))
        used = self.counts_name, self.base_name
        self.left_out = [name for name in dict.fromkeys(self.left_out) if name not in used]
        self._check_size()
        if self.clients and all(pattern.startswith("-") for pattern in self.patterns):
            self.shared = tensors.shared_weights(list(self.clients.values()))
        for client in (*self.clients.values(), self.base or {}):
            for name in self.shared:
                client.pop(name, None)
        return self

    def _check_size(self) -> None:
        for what, count in zip(LIMITS, (1, *self.shape)[-3:], strict=True):
            if not 0 < count <= LIMITS[what]:
                raise InputError(
                    f"{self.path} has updates of shape {self.shape}, so {count:,} {what}. "
                    f"There must be from 1 to {LIMITS[what]:,}."
                )
        parts = [{"": self.stack}] if self.stack else list(self.clients.values())
        arrays = [array for part in (*parts, self.base or {}) for array in part.values()]
        floats = [array.itemsize for array in arrays if array.floating]
        width = 4 if 0 < max(floats, default=0) <= 4 else 8
        # What is read, and one more copy: the stacked matrix, or a round taken from it.
        needed = sum(array.size * array.itemsize for array in arrays) + width * math.prod(
            self.shape
        )
        check_memory(f"Loading {self.path}", needed, "Save fewer clients, rounds or layers.")

    def _folder(self) -> tuple[Path, dict[str, Contents]]:
        folder, found = list_folder(self.path)
        if self.base_name is None and not self.changes and is_recorded(found):
            self.base_name = SENT_OUT
        counted = [name for name, file in found.items() if holds_counts(file) and "/" not in name]
        named = [*counted, *filter(None, (self.counts_name, self.base_name))]
        taken = [start / user_path(name) for name in named for start in (folder, Path())]
        taken += [folder / SENT_OUT] if is_recorded(found) else []
        files = client_files(self.path, found, taken)
        self.files, self.labels = list(files.values()), list(files)
        self.left_out = [n for n in found if n not in files and not any(map(found[n].match, named))]
        self.left_out += counted
        if is_pattern(self.path):
            counted = [name for name, file in list_folder(folder)[1].items() if holds_counts(file)]
        self._each({str(file): read_headers(file) for file in self.files}, self.key, counted)
        return folder, {}

    def _single_file(self) -> dict[str, Contents]:
        self.files, place = [self.path], str(self.path)
        contents = read_headers(self.path)
        if isinstance(contents, list):
            self._each({f"client {i} of {place}": c for i, c in enumerate(contents)}, self.key, [])
            return {}
        entries = children(contents)
        free = {n: entries[n] for n in entries if n not in (self.counts_name, self.base_name)}
        if self.key is None:
            rest = [free[name] for name in free if not tensors.CLIENT_NAME.fullmatch(name)]
            if not any(isinstance(one, Stored) and len(one.shape) > 1 for one in rest):
                self.labels = [name for name in free if tensors.CLIENT_NAME.fullmatch(name)]
        elif self.key not in entries:
            self.labels = [name for name in free if fnmatchcase(name, self.key)]
            self.labels = [
                name for name in self.labels if not tensors.COUNTS.fullmatch(plain(name))
            ]
        if self.labels:
            self.labels.sort(key=natural_order)
            self.key = None
            chosen: Contents = {name: entries[name] for name in self.labels}
            others = {name: free[name] for name in free if name not in self.labels}
        else:
            if self.key is None and isinstance(contents, dict):
                self.key = _only_candidate(self.path, free)
            chosen = select(contents, self.key, place)
            others = {name: free[name] for name in free if name != self.key}
            place = place if self.key is None else f"{self.key!r} in {place}"
        self.left_out = list(others)
        each = {f"client {i} of {place}": item for i, item in enumerate(children(chosen).values())}
        if isinstance(chosen, dict) and _by_client(chosen):
            self.labels = sorted(chosen, key=natural_order)
        if isinstance(chosen, dict) and self.labels:
            each = {f"{name!r} in {place}": chosen[name] for name in self.labels}
        elif not isinstance(chosen, list):
            self._take_stack(chosen, place)
        clients, dimension = self.stack.shape[-2:] if self.stack else (len(each), None)
        counted = [name for name in others if _are_counts(name, others[name], clients, dimension)]
        if self.stack:
            self._choose_counts(counted)
        else:
            self._each(each, None, counted)
        for name, value in others.items():
            if isinstance(value, Stored) and value.shape == (clients,):
                self._check_uncounted(name, [value])
        return entries

    def _take_stack(self, chosen: Contents, place: str) -> None:
        if isinstance(chosen, Stored):
            chosen.check_real(place)
        if not isinstance(chosen, Stored) or len(chosen.shape) not in (2, 3):
            raise InputError(
                f"{place} is {tensors.summary(chosen)}. Give a (clients, d) or (rounds, clients, "
                "d) array, a list of clients, or a folder with one file per client."
            )
        tensors.check_unnamed(place, self.patterns)
        self.stack = chosen

    def _each(self, held: dict[str, Contents], key: str | None, counted: list[str]) -> None:
        """Take one client from each of `held`. `counted` names the sample counts beside them."""
        found = {place: leaves(contents) for place, contents in held.items()}
        numbers = {
            name: None
            for client in found.values()
            for name, leaf in client.items()
            if leaf is not None and leaf.size == 1 and not (leaf.floating and "." in name)
        }
        inside = [name for name in numbers if tensors.COUNTS.fullmatch(plain(name))]
        self._choose_counts(counted + inside)
        if (name := self.counts_name) is not None and any(name in c for c in found.values()):
            self.counts = [load_counts(at, select(dict(c), name, at)) for at, c in found.items()]
            inside.append(name)
        prefix = "" if key is None else f"{key}."
        without = [name.removeprefix(prefix) for name in inside if name.startswith(prefix)]
        self.left_out += inside
        for place, contents in held.items():
            update = select(contents, key, place)
            self.clients[place], left = tensors.choose(update, place, self.patterns, without)
            self.left_out += left
            if key is not None:
                self.left_out += [name for name in children(contents) if name != key]
        shapes = [{n or None: a.shape for n, a in c.items()} for c in self.clients.values()]
        if shapes:
            check_same_shapes(shapes, list(self.clients))
        for name in sorted(set(numbers) - {prefix + kept for kept in self.first}):
            arrays = [array for client in found.values() if (array := client.get(name))]
            self._check_uncounted(name, arrays)
            if name in ("round", "server_round") and not (key or self.patterns) and _differ(arrays):
                raise InputError(
                    f"{name!r} differs among the updates in {self.path}. Give one round, or take "
                    f"each update for a client of its own with tensors=-{name}."
                )

    def _choose_counts(self, candidates: Sequence[str]) -> None:
        if self.counts_name is None and len(candidates) > 1:
            raise InputError(
                f"{self.path} has several sets of sample counts: {listed(candidates)}. "
                "Choose one with counts=."
            )
        if self.counts_name is None and candidates:
            [self.counts_name] = candidates

    def _check_uncounted(self, name: str, arrays: Sequence[Stored]) -> None:
        """Refuse to pass over what may be sample counts under another name."""
        suspect = tensors.PERHAPS_COUNTS.fullmatch(plain(name))
        known = self.counts_name is not None or tensors.NUMBERS.fullmatch(plain(name))
        if suspect and not known and _differ(arrays):
            raise InputError(
                f"{name!r} in {self.path} may hold the sample counts. Set counts={name} if it "
                f"does, and counts={EQUAL} if not."
            )

    def _file(self, option: str, name: str, folder: Path) -> Path:
        for file in (folder / user_path(name), Path(name)):
            if file.is_file():
                self.files.append(file)
                return file
        raise InputError(
            f"{option}={name} is neither an array in {self.path} nor a file. Check the name."
        )

    def _match_base(self, contents: Contents) -> None:
        """Find a client's tensors in the base model, under whatever prefix it gives them."""
        place = f"base={self.base_name}"
        found = {name: leaf for name, leaf in leaves(contents).items() if leaf is not None}
        wanted = {name: array.shape for name, array in self.first.items()}
        if self.stack:
            by_round = (*self.shape[:-2], self.shape[-1])
            varies = any(leaf.shape == by_round for leaf in found.values())
            wanted = {"": by_round if varies else self.shape[-1:]}
        if len(wanted) == 1 and "" in found:
            found = dict.fromkeys(wanted, found[""])
        first = next(iter(wanted), "")
        starts = [name.removesuffix(first) for name in found if name.endswith(first)]
        fits = [
            start
            for start in starts
            if all(start + n in found and found[start + n].shape == wanted[n] for n in wanted)
        ]
        fits = [start for start in fits if start in ("", self.key, f"{self.key}.")] or fits
        if not fits:
            shapes = {name or None: leaf.shape for name, leaf in found.items()}
            own = {name or None: shape for name, shape in wanted.items()}
            check_same_shapes([own, shapes], ["a client", place])
        if len(fits) > 1:
            raise InputError(f"{place} holds several models: {listed(fits)}. Save one alone.")
        self.base = {name: found[fits[0] + name] for name in wanted}


def _only_candidate(path: Path, entries: dict[str, Contents]) -> str:
    arrays = {name: value for name, value in entries.items() if isinstance(value, Stored)}
    for name, array in arrays.items():
        if array.dtype == "object":
            array.check_real(f"{name!r} in {path}")
    candidates = [
        name
        for name, value in entries.items()
        if (name in arrays and _is_matrix(name, arrays[name]))
        or (isinstance(value, list) and _holds_arrays(value))
        or (isinstance(value, dict) and _holds_arrays(value) and _by_client(value))
    ]
    if _is_one_model(arrays, candidates):
        raise InputError(
            f"{path} looks like one model's state dict or layers, which is one client. Give a "
            "folder with one such file per client, or name the array of all clients with key=."
        )
    if len(candidates) > 1:
        raise InputError(
            f"{path} has several arrays that could be the updates: {listed(candidates)}. "
            "Choose one with key=, or a pattern such as key='*' if each is a client."
        )
    if not candidates:
        raise InputError(
            f"{path} has no (clients, d) array or list of clients among its entries "
            f"({listed(entries)}). Set key='*' if each is a client. If this is one client, give a "
            "folder with one file each."
        )
    [name] = candidates
    scales = [other for other in arrays if tensors.QUANTISER.fullmatch(plain(other))]
    if scales and name in arrays and not arrays[name].floating:
        raise InputError(
            f"{path} has integers beside {scales[0]!r}, as quantised updates do. Save the decoded "
            f"floats, or score the integers as they are with key={name}."
        )
    return name


def _differ(arrays: Sequence[Stored]) -> bool:
    return len({value for array in arrays for value in array.load().reshape(-1).tolist()}) > 1


def _is_matrix(name: str, array: Stored) -> bool:
    column = array.shape[1:] == (1,) and tensors.COUNTS.fullmatch(plain(name))
    return len(array.shape) >= 2 and not column


def _holds_arrays(contents: Contents) -> bool:
    return any(leaf is not None and leaf.shape for leaf in leaves(contents).values())


def _by_client(contents: dict[str, Contents]) -> bool:
    return all(map(tensors.CLIENT_NAME.fullmatch, contents))


def _is_one_model(arrays: dict[str, Stored], candidates: Sequence[str]) -> bool:
    """A layer's weight matrix has two axes too, and its rows must not pass for clients."""
    if any(re.search(r"(^|[./_])(weight|kernel|bias)(:0)?$|^coef_?$", name) for name in arrays):
        return True
    if candidates and sum(bool(POSITION.fullmatch(name)) for name in arrays) > 1:
        return True
    layers = [arrays[n] for n in candidates if n in arrays and not tensors.UPDATES.fullmatch(n)]
    return any(
        array.floating and len(array.shape) == 1 and array.size in layer.shape
        for name, array in arrays.items()
        if not tensors.is_record(name, array) and not tensors.COUNTS.fullmatch(plain(name))
        for layer in layers
    )


def _are_counts(name: str, value: Contents, clients: int, dimension: int | None) -> bool:
    if plain(name) != "weights":
        return bool(tensors.COUNTS.fullmatch(plain(name)))
    # A model has weights too: d of them, or a state dict.
    if not isinstance(value, Stored) or len(value.shape) != 1:
        return False
    return value.size == clients or dimension not in (None, value.size)
