"""Which files of a folder, or of a pattern's matches, are clients."""

import glob
import os
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path

from secagg_bench.base.errors import InputError
from secagg_bench.workloads.file.readers import natural_order, reading
from secagg_bench.workloads.file.tensors import CLIENT_NAME, COUNTS, abridged, plain

NOTES = (".txt", ".csv", ".tsv", ".json", ".md", ".log", ".yaml", ".yml")
LITTER = re.compile(r"\..*|~\$.*|.*~|thumbs\.db|desktop\.ini|__macosx|icon\r|.*:zone\.identifier")
# Words of a global model's name. A pattern overrides those that could be a client's too.
GLOBAL = re.compile(r"global|server|aggregat|centrali[sz]ed|fedavg|merged|pretrained")
PERHAPS_GLOBAL = re.compile(
    rf"{GLOBAL.pattern}|^(?:adapter_|pytorch_)?model$|^(?:central|checkpoint|state_dict|start)$"
    r"|(?<![a-z])(?:init|initial|base|agg|avg|average|averaged|mean|sum|final|best)(?![a-z])"
)
SENT_OUT = "global.safetensors"  # in a round that `flower.record` saved
ROUND = re.compile(r"(round|epoch|(?<![a-z])(rnd|step|iter)|(?<=\d[-_])r|^r(?=\d+\D+\d))[-_ =]?\d+")


def is_pattern(path: Path) -> bool:
    return glob.escape(str(path)) != str(path) and not os.path.lexists(path)


def list_folder(path: Path) -> tuple[Path, dict[str, Path]]:
    """The folder that a path or pattern starts from, and what it holds by relative name."""
    with reading(path):
        if is_pattern(path):
            folder = next(parent for parent in path.parents if not is_pattern(parent))
            found = list(folder.glob(str(path.relative_to(folder))))
        else:
            folder, found = path, list(path.iterdir())
    found.sort(key=lambda file: (natural_order(str(file.with_suffix(""))), file.name))
    named = {file.relative_to(folder).as_posix(): file for file in found}
    return folder, {n: file for n, file in named.items() if not LITTER.fullmatch(file.name.lower())}


def round_folder(path: Path, number: int | None) -> Path:
    """In a folder of rounds, the one with this number, or else the first. Otherwise `path`."""
    inside = list_folder(path)[1] if path.is_dir() else {}
    rounds = {
        int(match[1]): folder
        for name, folder in inside.items()
        if (match := re.fullmatch(r"round[-_]?(\d+)", name)) and folder.is_dir()
    }
    if number is None:
        return rounds[min(rounds)] if rounds else path
    if number not in rounds:
        held = f"rounds {abridged([*map(str, rounds)])}" if rounds else "no folder like round_0001"
        raise InputError(f"{path} holds {held}. Change workload.round, or leave it out.")
    return rounds[number]


def is_recorded(found: Collection[str]) -> bool:
    """Whether these files are a round as `flower.record` saves it."""
    others = [name for name in found if name != SENT_OUT and not name.endswith(NOTES)]
    return SENT_OUT in found and all(fnmatchcase(name, "client_*.safetensors") for name in others)


def holds_counts(file: Path) -> bool:
    return bool(COUNTS.fullmatch(plain(file.stem)))


def client_files(path: Path, found: dict[str, Path], taken: Collection[Path]) -> dict[str, Path]:
    """All but notes and the files `taken` for something else, checked to be one per client."""
    resolved = {file.resolve() for file in taken}
    files = {
        name: file
        for name, file in found.items()
        if file.suffix.lower() not in NOTES and file.resolve() not in resolved
    }
    if not files:
        if is_pattern(path):
            raise InputError(f"{path} does not exist, and matches no update files. Check the path.")
        if SENT_OUT in found:
            raise InputError(
                f"{path} holds only the global model, as a round under SecAgg+ does. To get the "
                "clients' updates, record with SecAgg+ off."
            )
        raise InputError(f"{path} holds no update files. Put one file per client in it.")
    narrow = "choose the clients' files with a pattern, as in path='updates/site*.npz'"
    seen: dict[str, Path] = {}
    for name, file in files.items():
        if file.is_dir():
            raise InputError(f"{file} is a folder, so {narrow} or path='run/*/model.pt'.")
        stem = ROUND.sub("", name.removesuffix(file.suffix).lower())
        if (other := seen.setdefault(stem, file)) != file:
            raise InputError(
                f"{other} and {file} look like one client twice. Remove one, or {narrow}."
            )
    for name in _unlike_clients(files, is_pattern(path)):
        raise InputError(
            f"{files[name]} is not named like a client. If it is the global model and the others "
            f"hold weights, subtract it with workload.base={name}. If not, rename it or {narrow}."
        )
    return files


def _unlike_clients(names: Collection[str], matched: bool) -> list[str]:
    """`matched` says that the user chose them with a pattern."""
    stems = {name: name.removesuffix(Path(name).suffix).lower() for name in names}
    words = {n: set((GLOBAL if matched else PERHAPS_GLOBAL).findall(stems[n])) for n in names}
    shared = set.intersection(*words.values())
    odd = [] if matched else [name for name in names if not CLIENT_NAME.search(stems[name])]
    return [
        name
        for name, own in words.items()
        if own - shared or ("global" in own and name in odd) or (odd == [name] and len(names) > 2)
    ]
