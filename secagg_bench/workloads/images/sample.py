"""Photos that need no download: crops of the two that come with scikit-learn."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import numpy as np
from PIL import Image

from secagg_bench.base.checks import check_memory
from secagg_bench.base.seeds import derive_rng
from secagg_bench.workloads.images.formats import COPIES, Labelled

CROPS = 1200  # of each photo
SHARES = 0.2, 0.6  # of its shorter side
ABOUT = (
    "The sample photos are turned and mirrored crops of two photographs (danielbuechele and "
    "vultilion on Flickr, CC BY 2.0, through scikit-learn). Crops overlap, so a decoy may all but "
    "equal a private photo: expect distinct photos to be identified more often."
)


def sample_files() -> tuple[Path, ...]:
    folder = Path(str(resources.files("sklearn") / "datasets/images"))
    return folder / "china.jpg", folder / "flower.jpg"


def crops(files: Sequence[Path], side: int) -> Labelled:
    """Each file is a class."""
    needed = COPIES * len(files) * CROPS * 3 * side**2
    check_memory("Cropping the sample photos", needed, "Use a smaller size.")
    rng, found = derive_rng(0, "crops"), []
    for file in files:
        with Image.open(file) as photo:
            for _ in range(CROPS):
                length = int(min(photo.size) * rng.uniform(*SHARES))
                left, top = (int(rng.integers(whole - length + 1)) for whole in photo.size)
                crop = photo.resize((side, side), box=(left, top, left + length, top + length))
                found.append(
                    np.rot90(np.array(crop), int(rng.integers(4)))[:, :: rng.choice([1, -1])]
                )
    return np.stack(found).transpose(0, 3, 1, 2).copy(), np.arange(len(files)).repeat(CROPS)
