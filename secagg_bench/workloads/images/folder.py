"""Photos in one folder per class, in any mix of formats, colour modes and sizes."""

import os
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
from secagg_bench.workloads.file.readers import reading
from secagg_bench.workloads.images.formats import COPIES

# Rasters only: Pillow hands some other formats to outside programs.
FORMATS = ("JPEG", "MPO", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM")
SPLITS = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}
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
    if not photos:
        raise InputError(f"{folder} holds no photos. Give JPEG, PNG, WebP, TIFF, BMP or GIF files.")
    places = [file.relative_to(folder).parts[:-1] for file in photos]
    if all(len(place) > 1 and place[0].lower() in SPLITS for place in places):
        places = [place[1:] for place in places]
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


def _files(folder: Path, above: set[Path]) -> Iterator[Path]:
    """Links are followed, but not in a circle."""
    if (real := folder.resolve()) not in above:
        for entry in list(os.scandir(folder)):
            if not entry.name.startswith(".") and entry.name.lower() not in LITTER:
                yield from _files(Path(entry), above | {real}) if entry.is_dir() else [Path(entry)]


def read_photos(photos: tuple[Path, ...], side: int) -> NDArray[Any]:
    """(count, 3, side, side) bytes."""
    needed = COPIES * len(photos) * 3 * side**2
    check_memory(f"Loading {len(photos):,} photos", needed, "Use fewer, or a smaller size.")
    pixels = np.empty((len(photos), 3, side, side), np.uint8)
    for row, file in zip(pixels, photos, strict=True):
        with reading(file), Image.open(file, formats=[*filter(Image.OPEN.get, FORMATS)]) as image:
            image.draft(None, (2 * side, 2 * side))  # a JPEG decodes far faster at a fraction
            upright = _in_colour(ImageOps.exif_transpose(image) or image)
            row[:] = np.moveaxis(np.asarray(ImageOps.fit(upright, (side, side))), 2, 0)
    return pixels


def _in_colour(image: Image.Image) -> Image.Image:
    """On white, where it is transparent. Pillow would cut deep greys off at 255."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image, float)
        top = 1 if image.mode == "F" and values.max() <= 1 else 255
        top = 65535 if image.mode.startswith("I;16") or values.max() > 255 else top
        image = Image.fromarray(np.rint(255 * np.clip(values / top, 0, 1)).astype(np.uint8))
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
