"""Telling the tensors of one client's update from whatever else was saved with them."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import TypeAlias

import numpy as np

from secagg_bench.base.checks import suggest
from secagg_bench.base.errors import InputError
from secagg_bench.base.updates import NO_GRADIENT, as_numbers
from secagg_bench.workloads.file.readers import POSITION, TEXT, Contents, Stored

Leaves: TypeAlias = dict[str, Stored | None]  # by dotted path; a bare array has the name ""
Client: TypeAlias = dict[str, Stored]

# These are matched against whole names, as `plain` spells them.
COUNTS = re.compile(
    r"counts|weights|sample_?counts|n(um)?_?samples|num_?examples|num_steps_current_round"
)
PERHAPS_COUNTS = re.compile(r"n|(n|num)_.*|.*(size|count|sample|example|len|length)s?|weight")
RECORDS = re.compile(
    r"(\w+_)?(loss|losses|acc|accs|accuracy|accuracies|metrics|history|ids|labels)"
    r"|(\w+_)?(optim|optimi[sz]er|scheduler|rng)(_state\w*)?|meta|meta_?(data|props)|config|args"
)
NUMBERS = re.compile(
    r"(\w+_)?(loss|acc|accuracy|auc|f1|dice|score|error|grad_norm|epochs?|rounds?|rnd|lr|rate|seed|time"
    r"|timestamp|duration|id|cid|client|site|version|epsilon|batch_size)(_\w+)?|\w+_(step|iter)s?"
)
PARAMETERS = re.compile(r"b\d*|(\w+_)?(bias|intercept|temperature)|logit_scale")
MODEL_PARTS = re.compile(
    r"(\w+_)?(weights?|bias|kernel|gamma|beta|alpha|scale|(pos_)?emb\w*|tokens?|proj\w*|latents)"
    r"(_\w+)?|[a-z]\d*"
)
STATISTICS = ("running_mean", "running_var")  # of a BatchNorm that has no weight
COUNTERS = re.compile(r"steps?|num_batches_tracked")
UPDATES = re.compile(r"(\w+_)?(update|delta|diff|grad|gradient)s?")
QUANTISER = re.compile(r"(\w+_)?(scales?|zero_point|absmax)")
CLIENT_NAME = re.compile(r"(?i)(client|site|party|user|worker|node)([-_ ]?\d+|[-_ ][a-z]$)")
WRAPPERS = re.compile(r"^((_?module|_orig_mod)\.)+")  # DataParallel, Opacus and torch.compile


def plain(name: str) -> str:
    """The last part of a dotted name, in lower case with underscores."""
    return re.sub(r"[- ]", "_", name.rpartition(".")[2].lower()).strip("_")


def children(contents: Contents) -> dict[str, Contents]:
    if isinstance(contents, list):
        return {f"arr_{index}": item for index, item in enumerate(contents)}
    return contents if isinstance(contents, dict) else {}


def leaves(contents: Contents) -> Leaves:
    if not isinstance(contents, list | dict):
        return {"": contents}
    return {
        f"{name}.{below}" if below else name: leaf
        for name, child in children(contents).items()
        for below, leaf in leaves(child).items()
    }


def select(contents: Contents, key: str | None, place: str) -> Contents:
    if key is None:
        return contents
    if not (entries := children(contents)):
        raise InputError(f"{place} is {summary(contents)} without names, so it has no {key!r}.")
    if key not in entries:
        raise InputError(f"{place} has no entry {key!r}. {suggest(key, entries)}")
    return entries[key]


def choose(
    contents: Contents, place: str, patterns: Sequence[str], without: Collection[str]
) -> tuple[Client, list[str]]:
    """A client's update, and the names of what is left out. `without` names its sample counts."""
    if not isinstance(contents, list | dict):
        if contents is not None:
            contents.check_real(place)
        if contents is None or len(contents.shape) != 1:
            raise InputError(
                f"{place} is {summary(contents)}. One client's update is a (d,) array, a list of "
                "layers or a state dict; one model's layers are not several clients."
            )
        check_unnamed(place, patterns)
        return {"": contents}, []
    found = leaves(contents)
    wanted = [pattern for pattern in patterns if not pattern.startswith("-")]
    dropped = _matching([p[1:] for p in patterns if p.startswith("-")], found, place)
    names = _matching(wanted, found, place) if wanted else list(found)
    kept = {name: found[name] for name in names if name not in dropped and name not in without}
    kept = {name: leaf for name, leaf in kept.items() if leaf is not TEXT}
    if not wanted:
        kept = {name: leaf for name, leaf in kept.items() if not is_record(name, leaf)}
        _check_nesting(contents, kept, place)
    client: Client = {}
    for name, leaf in kept.items():
        if leaf is None:
            raise InputError(
                f"{name!r} in {place} {NO_GRADIENT}, or leave it out with tensors=-{name}."
            )
        leaf.check_real(f"{name!r} in {place}")
        client[name] = leaf
    check_not_quantised(client, place, named=bool(wanted))
    if not wanted:
        _check_strays(client, place)
        for name in unlike_parameters(client):
            raise InputError(
                f"{name!r} in {place} is not named like a parameter, as the others are. Leave it "
                f"out with workload.tensors=-{name}, or keep it with workload.tensors='*'."
            )
    left = [name for name in found if name not in kept and name not in without]
    unwrapped = {WRAPPERS.sub("", name): leaf for name, leaf in client.items()}
    return unwrapped if len(unwrapped) == len(client) else client, left


def check_unnamed(place: str, patterns: Sequence[str]) -> None:
    if set(patterns) - {"*"}:
        raise InputError(f"{place} is one array, with no named tensors. Remove tensors=.")


def is_record(name: str, leaf: Stored | None) -> bool:
    """Whether an entry is a note on the training, such as a loss, and no part of a model."""
    head, dot, _ = name.partition(".")
    if leaf is not None and leaf.dtype.startswith(("str", "bytes")):
        return True
    if dot:  # A model may have a module called `loss`, whose tensors are its own.
        return bool(RECORDS.fullmatch(plain(head))) and plain(name) not in ("weight", "bias")
    if leaf is not None and leaf.size == 1 and not PARAMETERS.fullmatch(plain(name)):
        counted = PERHAPS_COUNTS.fullmatch(plain(name)) and not (leaf.floating and name == "weight")
        if counted or NUMBERS.fullmatch(plain(name)):
            return True
    return bool(RECORDS.fullmatch(plain(name))) and (leaf is None or len(leaf.shape) < 2)


def check_not_quantised(client: Client, place: str, named: bool = False) -> None:
    """Integers beside floats are taken for counters and not scored, so they must not be values."""
    floats = [array.size for array in client.values() if array.floating]
    masks = ["bool"] if max(floats, default=0) > 1 else []  # Beside scales alone, they are signs.
    whole = [n for n, a in client.items() if not a.floating and a.size > 1 and a.dtype not in masks]
    scaled = any(QUANTISER.fullmatch(plain(name)) for name in client)
    coded = [
        name
        for name in whole
        if client[name].dtype == "int8"
        or ((scaled or name.endswith("weight")) and client[name].itemsize < 8)
    ]
    if floats and (sum(floats) <= sum(client[n].size for n in whole) or (coded and not named)):
        raise InputError(
            f"{place} has integers in {listed(coded or whole)}, as a quantised or sparse update "
            "does, and they would not be scored. Save the decoded floats or, for files, choose "
            "what to score with tensors=."
        )


def unlike_parameters(client: Client) -> list[str]:
    """In a state dict, the arrays that are neither named like a part of a model nor inside one."""
    paths = {name: re.split("[./]", name.lower().removesuffix(":0")) for name in client}
    if not any(len(path) > 1 and path[-1] in ("weight", "kernel") for path in paths.values()):
        return []
    modules = {path[0] for path in paths.values() if MODEL_PARTS.fullmatch(path[-1])}
    return [
        name
        for name, path in paths.items()
        if client[name].size > 1 and path[0] not in modules and not name.endswith(STATISTICS)
    ]


def shared_weights(clients: Sequence[Client]) -> list[str]:
    """The tensors that repeat an earlier one in every client, as an embedding's head does."""
    first, seen, repeats = clients[0], dict[object, str](), list[str]()
    shapes = Counter(array.shape for array in first.values())
    for name in sorted(first, key=lambda name: len(first[name].shape) < 2):
        array, module = first[name], name.rpartition(".")[0]
        # Two biases that are added to one sum get equal updates, without being one parameter.
        may_repeat = len(array.shape) > 1 or f"{module}.weight" in repeats
        if array.floating and array.size > 1 and shapes[array.shape] > 1:
            earlier = seen.setdefault(_digest(array) or name, name)
            if earlier != name and may_repeat:
                same = all(_digest(one[name]) == _digest(one[earlier]) for one in clients[1:])
                repeats += [name] * same
    return repeats


def _digest(array: Stored) -> tuple[object, ...]:
    """Of the shape and values, or nothing for a constant, which may equal another by chance."""
    values = np.ascontiguousarray(as_numbers(array.load(), "an update"))
    varies = values.min() < values.max()
    return (array.shape, hashlib.sha256(values.data).digest()) if varies else ()


def _matching(patterns: Sequence[str], names: Collection[str], place: str) -> list[str]:
    matched: set[str] = set()
    for pattern in patterns:
        hits = {n for n in names for s in (n, WRAPPERS.sub("", n)) if fnmatchcase(s, pattern)}
        if not hits:
            raise InputError(
                f"tensors: {pattern!r} matches nothing in {place}, which has {listed(names)}."
            )
        matched |= hits
    return [name for name in names if name in matched]


def _check_nesting(contents: Contents, kept: Leaves, place: str) -> None:
    for name, child in children(contents).items():
        if isinstance(child, list | dict) and any(f"{name}.{n}" in kept for n in leaves(child)):
            raise InputError(
                f"{name!r} in {place} is {summary(child)}. Name the entry that holds a client's "
                f"update with key=, or its tensors with tensors=, where '*' takes them all."
            )
    shapes = [leaf.shape for leaf in kept.values() if leaf is not None]
    if isinstance(contents, list) and could_be_a_round(shapes):
        raise InputError(
            f"{place} is a list of equal vectors: one client's layers, or one round's clients. "
            "For layers set tensors='*'; for rounds save a (rounds, clients, d) array."
        )


def could_be_a_round(shapes: Sequence[tuple[int, ...]]) -> bool:
    return len(shapes) > 1 and len(set(shapes)) == 1 and len(shapes[0]) == 1


def _check_strays(client: Client, place: str) -> None:
    """Refuse what may or may not belong to the update."""
    shapes = [array.shape for array in client.values()]
    for index, (name, array) in enumerate(client.items()):
        if "." in name or (array.shape and (array.floating or array.size > 1)):
            continue
        # In a list of layers, BatchNorm's counter follows its running mean and variance.
        tracked = POSITION.fullmatch(name) and could_be_a_round(shapes[max(index - 2, 0) : index])
        counter = not array.floating and (tracked or COUNTERS.fullmatch(name))
        if not counter and not PARAMETERS.fullmatch(plain(name)):
            raise InputError(
                f"{name!r} in {place} is a single number. Leave it out with tensors=-{name}, take "
                f"it as the sample count with counts={name}, or keep it with tensors='*'."
            )
    updates = [name for name in client if UPDATES.fullmatch(name.lower())]
    others = [name for name in client if not re.search("grad|delta|diff|update", name.lower())]
    if updates and (others := [name for name in others if client[name].size > 1]):
        raise InputError(
            f"{place} has {listed(others)} beside {updates[0]!r}. Name what belongs to the "
            f"update, as in tensors={updates[0]}."
        )


def summary(contents: Contents) -> str:
    if isinstance(contents, Stored):
        return f"an array of shape {contents.shape}"
    if isinstance(contents, dict):
        return f"a dict of {listed(contents)}"
    return "None" if contents is None else f"a list of {len(contents)} items"


def listed(names: Iterable[str]) -> str:
    return abridged([repr(name) for name in names])


def abridged(words: list[str]) -> str:
    if len(words) > 10:
        words = [*words[:7], f"{len(words) - 9:,} more", *words[-2:]]
    return ", ".join(words) or "nothing"
