"""Which files of a folder, or of a pattern's matches, are clients."""

import glob
import os
import re
from collections.abc import Collection
from pathlib import Path

from secagg_bench.base.errors import InputError
from secagg_bench.workloads.file.counts import TEXT_FILES, natural_order
from secagg_bench.workloads.file.readers import reading
from secagg_bench.workloads.file.tensors import CLIENT_NAME, COUNTS, plain

NOTES = (*TEXT_FILES, ".md", ".log", ".yaml", ".yml")
LITTER = re.compile(r"\..*|~\$.*|.*~|thumbs\.db|desktop\.ini|__macosx|icon\r|.*:zone\.identifier")
NO_CLIENT = re.compile(
    r"global|server|aggregat|centrali[sz]ed|fedavg|^model$|^central$"
    r"|(?<![a-z])(?:init|initial|base|pretrained|agg|avg|average|averaged|mean|sum|final|best)(?![a-z])"
)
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
    for file in () if is_pattern(path) else _unlike_clients(files.values()):
        raise InputError(
            f"{file} is not named like a client. If it is the global model and the others hold "
            f"weights, subtract it with workload.base={file.name}. If not, {narrow}."
        )
    return files


def _unlike_clients(files: Collection[Path]) -> list[Path]:
    words = {file: set(NO_CLIENT.findall(file.stem.lower())) for file in files}
    shared = set.intersection(*words.values())
    odd = [file for file in files if not CLIENT_NAME.search(file.stem)]
    return [
        file
        for file, own in words.items()
        if own - shared or ("global" in own and file in odd) or (odd == [file] and len(files) > 2)
    ]
