"""Labelled images from IDX files and .npz archives."""

import gzip
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from secagg_bench.base.checks import check_memory
from secagg_bench.base.errors import InputError
from secagg_bench.workloads.file.readers import Stored, check_length, read_headers, reading

# (count, channels, height, width) pixels, uint8 or float32 in [0, 1], and (count,) labels
Labelled: TypeAlias = tuple[NDArray[Any], NDArray[Any]]

IDX_NAME = re.compile(r"(.*?)(train|t10k|test|)[-_]?(images|labels)[-.]idx\d-ubyte(?:\.gz)?")
IMAGE_KEYS = ("images", "image", "imgs", "x", "data", "pixels", "arr_0")
LABEL_KEYS = ("labels", "label", "y", "targets", "target", "arr_1")
SPLITS = ("", "train", "val", "valid", "test")
COPIES = 4  # of the pixels while they are joined, converted and searched for repeats


def idx_files(folder: Path) -> list[Path]:
    """The folder's image and label files, in pairs: images, labels, images, labels."""
    with reading(folder):
        listed = sorted(folder.iterdir(), reverse=True)  # so a plain file replaces its .gz copy
    found = {
        match.groups(): file
        for file in listed
        if (match := IDX_NAME.fullmatch(file.name))
        and not file.name.startswith(".")
        and not file.is_dir()
    }
    if not found:
        raise InputError(
            f"{folder} holds no IDX files. Expected names such as train-images-idx3-ubyte and "
            "train-labels-idx1-ubyte, with or without .gz."
        )
    if len(sets := {name for name, _, _ in found}) > 1:
        raise InputError(f"{folder} holds several data sets, {sorted(sets)}. Keep one per folder.")
    for (name, split, kind), file in found.items():
        partner = "labels" if kind == "images" else "images"
        if (name, split, partner) not in found:
            raise InputError(f"{file} has no file of {partner} beside it. Add it to the folder.")
    return [found[key] for key in sorted(found)]


def read_idx(files: Sequence[Path]) -> Labelled:
    """All images in pairs of files, as `idx_files` lists them."""
    pairs = zip(files[::2], files[1::2], strict=True)
    parts = [_labelled(_idx(x), _idx(y), f"{x} with {y.name}") for x, y in pairs]
    return _join(parts, files[0].parent)


def _idx(path: Path) -> NDArray[np.uint8]:
    with reading(path), gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        magic = file.read(4)
        if len(magic) < 4 or magic[:3] != b"\0\0\x08":
            raise InputError(f"{path} does not begin like an IDX file of bytes. Copy it again.")
        shape = np.frombuffer(file.read(4 * magic[3]), ">u4", count=magic[3]).tolist()
        size = math.prod(shape)
        check_memory(f"Loading {path}", COPIES * size, "Use fewer images.")
        values = file.read(size + 1)  # Reading past the end makes gzip verify its checksum.
        check_length(path, len(values), size)
        return np.frombuffer(values, np.uint8).reshape(shape)


def read_npz(path: Path) -> Labelled:
    """All images of an archive: one pair of arrays, or a pair per split, as in `x_train`."""
    contents = read_headers(path)
    entries = contents if isinstance(contents, dict) else {}
    arrays = {name: array for name, array in entries.items() if isinstance(array, Stored)}
    pairs = []
    for split in SPLITS:
        images, labels = (_named(arrays, keys, split) for keys in (IMAGE_KEYS, LABEL_KEYS))
        if len(images) > 1 or len(labels) > 1:
            raise InputError(f"{path} has several candidates among {images + labels}. Keep a pair.")
        if images and labels:
            pairs.append((images[0], labels[0]))
    if not pairs:
        raise InputError(
            f"{path} has no pair of images and labels among its arrays {list(arrays)}. "
            "Save it with np.savez(path, images=..., labels=...)."
        )
    for x, y in pairs:
        arrays[x].check_real(f"{x!r} in {path}")
        if not arrays[y].dtype.startswith(("str", "bytes")):
            arrays[y].check_real(f"{y!r} in {path}")
    stored = sum(arrays[name].size * arrays[name].itemsize for pair in pairs for name in pair)
    check_memory(f"Loading {path}", COPIES * stored, "Use fewer images.")
    parts = [_labelled(arrays[x].load(), arrays[y].load(), f"{x!r} in {path}") for x, y in pairs]
    return _join(parts, path)


def _named(arrays: dict[str, Stored], keys: Sequence[str], split: str) -> list[str]:
    wanted = {name.strip("_") for key in keys for name in (f"{key}_{split}", f"{split}_{key}")}
    return [name for name in arrays if name.lower() in wanted]


def _labelled(pixels: NDArray[Any], labels: NDArray[Any], place: str) -> Labelled:
    shape = pixels.shape
    if pixels.ndim == 3:
        pixels = pixels[:, None]
    elif pixels.ndim != 4 or (shape[1] in (1, 3)) == (shape[3] in (1, 3)):
        raise InputError(
            f"{place}: cannot tell the images' axes from the shape {shape}. Give (count, height, "
            "width), or add one axis of 1 or 3 channels, second or last."
        )
    elif shape[3] in (1, 3):
        pixels = np.moveaxis(pixels, 3, 1)
    if labels.shape not in ((len(pixels),), (len(pixels), 1)):
        raise InputError(
            f"{place}: there are {len(pixels):,} images and labels of shape {labels.shape}. "
            "Give one class per image."
        )
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == labels.round())).all():
        raise InputError(f"{place}: the labels are not whole numbers. Give one class per image.")
    return pixels, labels.reshape(-1)


def _join(parts: Sequence[Labelled], path: Path) -> Labelled:
    if len(shapes := {(pixels.shape[1:], pixels.dtype.name) for pixels, _ in parts}) > 1:
        raise InputError(f"{path} mixes images of {sorted(shapes)}. Use one shape and type.")
    pixels, labels = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    if pixels.size == 0:
        raise InputError(f"{path} holds no pixels. Save or copy it again.")
    low, high = pixels.min(), pixels.max()
    if low >= 0 and high <= 1:
        return np.ascontiguousarray(pixels, np.float32), labels
    if low >= 0 and high <= 255 and (pixels.dtype.kind != "f" or (pixels == pixels.round()).all()):
        return np.ascontiguousarray(pixels, np.uint8), labels
    raise InputError(
        f"The pixels in {path} run from {low:g} to {high:g}. Give values from 0 to 1, or whole "
        "numbers from 0 to 255, without normalising them."
    )
