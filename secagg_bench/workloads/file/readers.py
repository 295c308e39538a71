"""Reading array files in two steps: shapes and types from the headers, values on demand."""

import contextlib
import functools
import hashlib
import math
import numbers
import os
import pickle
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from safetensors import safe_open

from secagg_bench.base.checks import check_memory
from secagg_bench.base.errors import InputError


@dataclass(frozen=True)
class Stored:
    """An array or tensor in a file."""

    shape: tuple[int, ...]
    dtype: str  # numpy's or torch's name for it
    itemsize: int
    load: Callable[[], Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def floating(self) -> bool:
        return "float" in self.dtype

    def check_real(self, place: str) -> None:
        if self.dtype == "object":
            raise InputError(
                f"{place} holds pickled objects, which could run code and are never loaded. Save "
                "plain arrays of numbers; numpy pickles dicts and rows of unequal length. For "
                "a list of layers, use np.savez(path, *layers)."
            )
        if not self.dtype.startswith(("float", "bfloat", "int", "uint", "bool")):
            raise InputError(f"{place} holds {self.dtype} values. Only real numbers can be used.")


Contents: TypeAlias = "Stored | list[Contents] | dict[str, Contents] | None"
TEXT = Stored((), "str", 0, str)  # stands for a checkpoint's strings and settings
POSITION = re.compile(r"(arr_)?\d+")  # the name of a list's item, as np.savez or Flower gives it


def check_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike) or not str(path):
        raise InputError(f"path must name a file or folder, not {path!r}. Set workload.path.")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a parser's failure into a message that names the file."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the path.") from error
    except (PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:  # On damaged bytes the parsers raise errors of a dozen kinds.
        cause = str(error).partition("\n")[0].partition(". ")[0] or type(error).__name__
        raise InputError(
            f"{path} is cut off, damaged or not in the format that its name says ({cause}). "
            "Save or copy it again."
        ) from error


def natural_order(name: str) -> list[str | int]:
    """client_2 comes before client_10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def stamp(file: Path) -> tuple[int, ...]:
    """What changes when a file does, and costs no reading."""
    with reading(file):
        status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest_files(paths: Iterable[Path], start: bytes = b"") -> str:
    """SHA-256 of `start` and the files' contents, in order."""
    digest = hashlib.sha256(start)
    for path in paths:
        with reading(path), path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def read_headers(path: Path) -> Contents:
    """What a file holds, without loading its arrays."""
    with reading(path):
        if path.stat().st_size == 0:
            raise InputError(f"{path} is empty. Save or copy it again.")
        if path.suffix.lower() not in READERS:
            raise InputError(f"{path} is in no known format. Use one of: {', '.join(READERS)}.")
        return READERS[path.suffix.lower()](path)


def _npy(path: Path, member: str | None = None) -> Stored:
    """A .npy file, or one member of a .npz archive."""

    @contextlib.contextmanager
    def opened() -> Iterator[tuple[IO[bytes], int]]:
        with reading(path), contextlib.ExitStack() as stack:
            if member is None:
                yield stack.enter_context(path.open("rb")), path.stat().st_size
            else:
                archive = stack.enter_context(zipfile.ZipFile(path))
                yield stack.enter_context(archive.open(member)), archive.getinfo(member).file_size

    def load() -> Any:
        with opened() as (file, _):
            return np.lib.format.read_array(file, allow_pickle=False)

    with opened() as (file, length):
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
        if not dtype.hasobject:
            check_length(path, length - file.tell(), math.prod(shape) * dtype.itemsize)
    return Stored(shape, "object" if dtype.hasobject else dtype.name, dtype.itemsize, load)


def check_length(path: Path, found: int, promised: int) -> None:
    """Require as many bytes of values as the header promises."""
    if found != promised:
        fault = "is cut off" if found < promised else "has data after its array"
        raise InputError(
            f"{path} {fault}: its header promises {promised:,} bytes of values and there are "
            f"{found:,}. Save or copy it again, as one array."
        )


def _npz(path: Path) -> Contents:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        if len(set(members)) < len(members):
            raise InputError(f"{path} has two arrays of one name. Save it again.")
    return {member.removesuffix(".npy"): _npy(path, member) for member in members}


def _safetensors(path: Path) -> Contents:
    kinds = {"F": "float", "BF": "bfloat", "I": "int", "U": "uint", "C": "complex"}

    def load(name: str, framework: str) -> Any:
        with reading(path), safe_open(path, framework) as file:
            return file.get_tensor(name)

    contents: dict[str, Contents] = {}
    with safe_open(path, "np") as file:
        names = list(file.keys())  # The format sorts them as text, so that 10 comes before 2.
        if all(map(POSITION.fullmatch, names)):
            names.sort(key=natural_order)
        for name in names:
            header = file.get_slice(name)
            code = header.get_dtype().partition("_")[0]  # such as BF16, or F8 of F8_E4M3
            kind = code.rstrip("0123456789")
            bits = int(code.removeprefix(kind) or 8)
            dtype = f"{kinds[kind]}{bits}" if kind in kinds else kind.lower()
            loader = functools.partial(load, name, "pt" if code in ("BF16", "F8") else "np")
            contents[name] = Stored(tuple(header.get_shape()), dtype, bits // 8, loader)
    return contents


class _Inert:
    """Takes the place of a pickled class and only keeps its arguments, so none of its code runs."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def array(self) -> Any:
        """The NumPy array or scalar of real numbers that was pickled, if it was one."""
        match self.state or getattr(self, "arguments", None):
            case (_, shape, _Inert() as kind, fortran, bytes(raw)):
                order: Any = "F" if fortran else "C"
            case (_Inert() as kind, bytes(raw)):
                shape, order = (), "C"
            case _:
                return None
        dtype = np.dtype(kind.state[1] + kind.arguments[0])
        return np.frombuffer(raw, dtype).reshape(shape, order=order).copy()


INERT = ["argparse.Namespace", "numpy.ndarray", "numpy.dtype"] + [
    f"numpy.{core}.multiarray.{name}"
    for core in ("core", "_core")
    for name in ("_reconstruct", "scalar")
]


def _torch(path: Path) -> Contents:
    import torch

    def describe(value: Any) -> Contents:
        if isinstance(value, torch.Tensor):
            if value.is_quantized:
                return Stored(tuple(value.shape), "float32", 4, value.dequantize)
            dtype = str(value.dtype).removeprefix("torch.")
            # Cloned, because a mapped tensor would change with its file.
            return Stored(tuple(value.shape), dtype, value.element_size(), value.detach().clone)
        if isinstance(value, Mapping):
            return {str(key): describe(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            items = [item.array() if isinstance(item, _Inert) else item for item in value]
            if not items or not all(_is_number(item) for item in items):
                return [describe(item) for item in value]
            value = items
        if value is None:
            return None
        array = np.asarray(value.array() if isinstance(value, _Inert) else value)
        if array.dtype.hasobject:
            return TEXT
        return Stored(array.shape, array.dtype.name, array.itemsize, lambda: array)

    # Compressed members cannot be mapped, nor can torch's older format, which has no index.
    members = _members(path)
    mapped = bool(members) and all(one.compress_type == zipfile.ZIP_STORED for one in members)
    if not mapped:
        size = sum(one.file_size for one in members) or path.stat().st_size
        check_memory(f"Reading {path}", size, "Save fewer clients or rounds.")
    try:
        with torch.serialization.safe_globals([(_Inert, name) for name in INERT]):
            return describe(torch.load(path, map_location="cpu", weights_only=True, mmap=mapped))
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is damaged, or holds pickled objects, which could run code and are never "
            "loaded. Save only tensors and arrays, in lists and dicts: model.state_dict(), not "
            "the model."
        ) from error


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) or (isinstance(value, np.ndarray) and not value.ndim)


def _members(path: Path) -> list[zipfile.ZipInfo]:
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        return archive.infolist()


def verify_checksums(path: Path) -> None:
    """Read a torch archive through. torch ignores the checksums, and can be told to write zeros."""
    with reading(path):
        if READERS.get(path.suffix.lower()) is _torch and any(one.CRC for one in _members(path)):
            with zipfile.ZipFile(path) as archive:
                if member := archive.testzip():
                    raise zipfile.BadZipFile(f"the checksum of {member} fails")


READERS: dict[str, Callable[[Path], Contents]] = {
    ".npy": _npy,
    ".npz": _npz,
    ".safetensors": _safetensors,
    ".pt": _torch,
    ".pth": _torch,
    ".bin": _torch,
    ".ckpt": _torch,
    ".tar": _torch,  # as in model.pth.tar
}
