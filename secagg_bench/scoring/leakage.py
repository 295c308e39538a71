"""An attack's conclusions against the truth."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secagg_bench.arrays import Floats
from secagg_bench.attacks.analyst import Inference
from secagg_bench.attacks.recovery.base import Reconstruction
from secagg_bench.scoring.errors import median_and_best, nmse_db
from secagg_bench.scoring.images import score_images
from secagg_bench.scoring.verdicts import exposure_db
from secagg_bench.workloads.base import Images, Task, Truth

GALLERY_IMAGES = 12


def update_scores(
    inference: Inference,
    targets: Sequence[int],
    raw: Mapping[int, Floats],
    sent: Mapping[int, Floats],
    weights: Floats,
    colluders: frozenset[int],
) -> dict[str, Any]:
    """`raw` and `sent` hold the update of every client that sent one."""
    scores: dict[str, Any] = {}
    honest = [client for client in raw if client not in colluders]
    if inference.mean is not None and weights[honest].any():
        mean = np.average([raw[client] for client in honest], axis=0, weights=weights[honest])
        scores["attacker_mean_nmse_db"] = float(nmse_db(inference.mean, mean))
    if inference.clients is not None:
        seen = inference.observation
        scores["attacker_rank"] = 0 if seen is None else seen.rank()
        scores["cond_attacker"] = None if seen is None else seen.condition()
        for name, truth in (("client", raw), ("client_sent", sent)):
            errors = nmse_db(inference.clients, np.stack([truth[one] for one in targets]))
            scores[f"{name}_nmse_db"], scores[f"{name}_nmse_worst_db"] = median_and_best(errors)
        # Clients with much data all resemble their mean, and that is no leak of the scheme's.
        mean = weights[list(sent)] @ np.stack(list(sent.values())) / weights[list(sent)].sum()
        from_mean = nmse_db(mean, np.stack([sent[one] for one in targets]))
        scores["client_sent_nmse_from_mean_db"] = median_and_best(from_mean)[1]
        scores["client_exposure_db"] = median_and_best(exposure_db(errors, from_mean))[1]
    return scores


def image_scores(
    found: Reconstruction,
    targets: Sequence[int],
    honest: int,
    truth: Truth,
    task: Task,
    rng: np.random.Generator,
) -> tuple[dict[str, Any], dict[str, NDArray[np.uint8]]]:
    """The scores, and a few private images with the reconstructions matched to them."""
    private = [truth.private[client] for client in targets]
    real = score_images(found, private, truth.decoys, task.auxiliary)
    unrelated = [_strangers(images, truth.test, rng) for images in private]
    chance = score_images(found, unrelated, truth.decoys, task.auxiliary)
    # Aimed at one of many clients, she has no other's images to tell that one's from.
    rivalled = len(targets) > 1 or honest == 1
    scores = {
        "images_scored": len(real.matched),
        "images_identified": real.identified,
        "images_identified_chance": chance.identified,
        "images_attributed": real.attributed if rivalled else None,
        "images_attributed_chance": 1 / len(targets) if rivalled else None,
        "images_exact": real.exact,
        "psnr_db": real.psnr_db,
        "psnr_baseline_db": real.psnr_baseline_db,
        "label_overlap": real.label_overlap,
        "label_overlap_baseline": real.label_overlap_baseline,
    }
    pixels = np.concatenate([images.pixels for images in private[:GALLERY_IMAGES]])
    gallery = {"private": pixels[:GALLERY_IMAGES], "recovered": real.matched[:GALLERY_IMAGES]}
    return scores, {name: np.rint(255 * shown).astype(np.uint8) for name, shown in gallery.items()}


def _strangers(images: Images, test: Images, rng: np.random.Generator) -> Images:
    """Images that no client holds, of the same classes where the test set has them."""
    same = test.labels == images.labels[:, None]
    chosen = np.argmax(same + rng.random(same.shape), axis=1)
    return Images(test.pixels[chosen], test.labels[chosen])
