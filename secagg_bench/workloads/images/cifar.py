"""CIFAR-10's binary version: a record is a label, then the red, green and blue planes."""

import tarfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from secagg_bench.base.errors import InputError
from secagg_bench.workloads.file.readers import reading
from secagg_bench.workloads.images.formats import Labelled

ARCHIVE = "cifar-10-binary.tar.gz"
BATCHES = (*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin")
RECORD = np.dtype([("label", np.uint8), ("pixels", np.uint8, (3, 32, 32))])
MOST_RECORDS = 10_000  # in a batch
NOT_BINARY = (
    "{} holds none of CIFAR-10's files, such as data_batch_1.bin. Give the binary version, "
    f"{ARCHIVE}, unpacked or not. The Python version is pickled, so it is never read."
)


def cifar_files(path: Path) -> list[Path]:
    """The archive, or the batches in or just under a folder."""
    if not path.is_dir():
        return [path]
    for folder in (path, path / "cifar-10-batches-bin"):
        if found := [folder / name for name in BATCHES if (folder / name).is_file()]:
            return found
    if (path / ARCHIVE).is_file():
        return [path / ARCHIVE]
    raise InputError(NOT_BINARY.format(path))


def read_cifar(files: Sequence[Path]) -> Labelled:
    batches, limit = {}, MOST_RECORDS * RECORD.itemsize + 1
    for file in files:
        with reading(file), file.open("rb") as stream:
            if file.name in BATCHES:
                batches[file.name] = stream.read(limit)
                continue
            with tarfile.open(fileobj=stream) as archive:
                for member in archive:
                    name = Path(member.name).name
                    if name in BATCHES and (inner := archive.extractfile(member)):
                        batches[name] = inner.read(limit)
    if not batches:
        raise InputError(NOT_BINARY.format(files[0]))
    for name, data in batches.items():
        if not data or len(data) % RECORD.itemsize or max(data[:: RECORD.itemsize]) > 9:
            raise InputError(f"CIFAR-10's {name} is cut off or damaged. Download it again.")
    records = np.concatenate([np.frombuffer(batches[name], RECORD) for name in sorted(batches)])
    return np.ascontiguousarray(records["pixels"]), records["label"].copy()
