"""Photos in one folder per class, in any mix of formats, colour modes and sizes."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from secagg_bench.base.checks import check_memory
from secagg_bench.base.errors import InputError
from secagg_bench.base.progress import counted
from secagg_bench.workloads.file.readers import reading
from secagg_bench.workloads.images.formats import COPIES

# Rasters only: Pillow hands some other formats to outside programs.
FORMATS = ("JPEG", "MPO", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM")
UNREAD = (".heic", ".heif", ".avif", ".jxl", ".jp2", ".dcm")  # photos too, so not to be skipped
SPLIT = re.compile(r"(?i)(?<![a-z])(train(ing)?|val(id(ation)?)?|dev|eval|test(ing)?)(?![a-z])")
LITTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir")


@dataclass(frozen=True)
class Listing:
    photos: tuple[Path, ...]
    classes: tuple[str, ...]  # of each photo, like `clients`
    clients: tuple[str, ...] | None
    skipped: tuple[tuple[str, int], ...]  # other files: how many of each extension


def list_photos(folder: Path, by_client: bool) -> Listing:
    """Of folder/class/..., or folder/client/class/...; folders of splits on top are pooled."""
    suffixes = {suffix for suffix, kind in Image.registered_extensions().items() if kind in FORMATS}
    with reading(folder):
        files = sorted(_files(folder, set()))
    photos = [file for file in files if file.suffix.lower() in suffixes]
    skipped = Counter(file.suffix.lower() for file in files if file.suffix.lower() not in suffixes)
    for suffix in skipped.keys() & UNREAD:
        raise InputError(
            f"{folder} holds {skipped[suffix]:,} {suffix} photos, which cannot be read. Convert "
            "them to PNG or JPEG, or move them out."
        )
    if not photos:
        raise InputError(f"{folder} holds no photos. Give JPEG, PNG, WebP, TIFF, BMP or GIF files.")
    places = _below_splits(folder, [file.relative_to(folder).parts[:-1] for file in photos])
    for file, place in zip(photos, places, strict=True):
        if len(place) <= by_client:
            layout = "client/class" if by_client else "class"
            raise InputError(f"{file} is in no class. Keep each photo as {folder}/{layout}/photo.")
    inner = Counter(place[1] for place in {place[:2] for place in places if len(place) > 1})
    if not by_client and sum(count > 1 for count in inner.values()) > 1:
        raise InputError(
            f"The folders in {folder} have sub-folders of the same names, so either may be the "
            "classes. For client/class/photo, set workload.client_folders=true; otherwise move "
            "the photos up into their classes."
        )
    clients = tuple(place[0] for place in places) if by_client else None
    classes = tuple(place[by_client] for place in places)
    return Listing(tuple(photos), classes, clients, tuple(sorted(skipped.items())))


def _below_splits(folder: Path, places: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """A split is no class. But `train` beside `plane` is one, unless it holds classes itself."""
    tops = {place[0] for place in places if place}
    inner = Counter(place[0] for place in {place[:2] for place in places if len(place) > 1})
    splits = {top for top in tops if SPLIT.search(top)}
    if splits == tops and (inner or all(map(SPLIT.fullmatch, tops))):
        return [place[1:] for place in places]
    for split in sorted(top for top in splits if inner[top] > 1):
        raise InputError(
            f"{folder} holds the split {split!r} beside {min(tops - splits)!r}, which may be a "
            "split or a class. Set workload.path to a folder that holds only classes, or only "
            "splits such as train and test."
        )
    return places


def _files(folder: Path, above: set[Path]) -> Iterator[Path]:
    """Links are followed, but not in a circle."""
    if (real := folder.resolve()) not in above:
        for entry in list(os.scandir(folder)):
            if not entry.name.startswith(".") and entry.name.lower() not in LITTER:
                yield from _files(Path(entry), above | {real}) if entry.is_dir() else [Path(entry)]


def read_photos(photos: tuple[Path, ...], side: int, bits: int | None = None) -> NDArray[Any]:
    """(count, 3, side, side) bytes. `bits` is the depth of photos that have more than 8."""
    needed = COPIES * len(photos) * 3 * side**2
    check_memory(f"Loading {len(photos):,} photos", needed, "Use fewer, or a smaller size.")
    pixels = np.empty((len(photos), 3, side, side), np.uint8)
    brightest = []  # of each deep photo, as a share of its range
    for row, file in zip(pixels, counted(photos, "reading photo"), strict=True):
        with reading(file), Image.open(file, formats=[*filter(Image.OPEN.get, FORMATS)]) as image:
            image.draft(None, (2 * side, 2 * side))  # a JPEG decodes far faster at a fraction
            deep = image.mode.startswith(("I", "F")) or bool(re.search(";16[BLN]", str(image.tile)))
            upright = ImageOps.exif_transpose(image) or image
            if deep:
                upright = _in_bytes(upright, bits, file)
                brightest.append(np.asarray(upright.convert("RGB")).max() / 255)
            white = Image.new("RGBA", upright.size, "white")  # shows where it is transparent
            colour = Image.alpha_composite(white, upright.convert("RGBA")).convert("RGB")
            row[:] = np.moveaxis(np.asarray(ImageOps.fit(colour, (side, side))), 2, 0)
    if bits is None and max(brightest, default=1) < 0.26:
        raise InputError(
            f"The 16-bit photos use only {max(brightest):.0%} of their range, as those of 14 bits "
            "or fewer do. Set workload.bits to their depth, such as 12, or to 16 if they are dark."
        )
    return pixels


def _in_bytes(image: Image.Image, bits: int | None, file: Path) -> Image.Image:
    """Pillow would cut deep greys off at 255. Of deep colours it has kept only the upper byte."""
    if not image.mode.startswith(("I", "F")):
        if bits not in (None, 16):
            raise InputError(f"{file} has 16-bit colours, of which 8 are read. Save it in 8 bits.")
        return image
    values = np.asarray(image, float)
    top = 1 if image.mode == "F" and bits is None else 2 ** (bits or 16) - 1
    if not 0 <= values.min() <= values.max() <= top:
        raise InputError(
            f"{file} has values outside 0 to {top:,}. Set workload.bits to its depth, or save it "
            "in 8 bits."
        )
    return Image.fromarray(np.rint(255 * values / top).astype(np.uint8))
