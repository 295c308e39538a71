"""A disk cache for costly set-up: matrices, spectra, parsed data and trained checkpoints.

Entries are `.npz` archives. Their checksums reveal damage, which a pickled array would hide, and
reading one runs no code. They may hold the user's records, so only their owner can read them.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec

import numpy as np
from numpy.typing import NDArray

from secagg_bench.base.atomic import OWNER_ONLY, replacing
from secagg_bench.base.checks import user_path

Arrays = dict[str, NDArray[Any]]
P = ParamSpec("P")

# What reading a missing, cut-off or altered archive can raise.
UNREADABLE = OSError, ValueError, EOFError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error
# An archive's last member. No checksum covers the directory, where damage can hide later members.
END = "__end__"


def cache_folder() -> Path:
    """`$SECAGG_BENCH_CACHE`, or the user's cache folder."""
    import platformdirs

    chosen = os.environ.get("SECAGG_BENCH_CACHE") or platformdirs.user_cache_dir("secagg-bench")
    return _closed(user_path(chosen))


@functools.cache
def _closed(folder: Path) -> Path:
    """A folder that exists may serve other ends, so there only our entries are closed to others."""
    with contextlib.suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    for entry in folder.glob(f"*-{'[0-9a-f]' * 40}.npz"):
        with contextlib.suppress(OSError):
            entry.chmod(OWNER_ONLY)
    return folder


def read_arrays(path: Path) -> Arrays:
    """All arrays of an archive, after verifying its checksums."""
    with zipfile.ZipFile(path) as archive:
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"{damaged} fails its checksum")
    with np.load(path, allow_pickle=False) as arrays:
        found = dict(arrays)
    del found[END]
    return found


def write_arrays(path: Path, arrays: Arrays, compress: bool = False, private: bool = False) -> None:
    save = np.savez_compressed if compress else np.savez
    with replacing(path, private) as file:
        save(file, allow_pickle=False, **arrays, **{END: np.zeros(0)})


def on_disk(build: Callable[P, Arrays]) -> Callable[P, Arrays]:
    """Keep what `build` returns, under a key of its arguments and its module's source."""

    @functools.wraps(build)
    def cached(*args: P.args, **kwargs: P.kwargs) -> Arrays:
        import joblib
        from filelock import FileLock

        source = hashlib.sha256(Path(inspect.getfile(build)).read_bytes()).hexdigest()
        key = joblib.hash((source, args, kwargs), hash_name="sha1")
        path = cache_folder() / f"{build.__name__.strip('_')}-{key}.npz"
        with contextlib.ExitStack() as stack:
            # Whoever comes second waits for the entry. A full or read-only cache costs only time.
            with contextlib.suppress(OSError, NotImplementedError):
                stack.enter_context(FileLock(path.parent / "locks" / key, mode=OWNER_ONLY))
            with contextlib.suppress(*UNREADABLE):
                return read_arrays(path)
            arrays = build(*args, **kwargs)
            with contextlib.suppress(OSError):
                write_arrays(path, arrays, private=True)
            return arrays

    return cached
