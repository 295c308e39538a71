"""How much a reconstruction shows of the private images, beside what a guess would show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from secagg_bench.base.arrays import Flags, Floats, Integers
from secagg_bench.base.cache import Arrays
from secagg_bench.base.column import Column
from secagg_bench.base.errors import InputError
from secagg_bench.workloads.records import Held, Reconstruction, Records

GALLERY_IMAGES = 12
MAX_PSNR_DB = 80.0
EXACT_PSNR_DB = 40.0  # a root-mean-square error of 1% of the pixel range
TIE = 1e-5  # similarities this close differ by rounding alone


COLUMNS = (
    Column("images_scored", "Images scored", "the targets' private images", "count", tabled=False),
    Column(
        "images_identified",
        "Identified from reconstructions",
        "those that the reconstructions resemble more than any decoy of their class",
        "%",
        of="images_scored",
        controls=("ideal", "plain", "honest"),
        heading="images",
    ),
    Column(
        "images_identified_chance",
        "By chance",
        "the share identified of images that no client holds",
        "%",
        of="images_scored",
    ),
    Column(
        "images_attributed",
        "Attributed to their client",
        "identified, and given to the right client; empty if the target is one of many",
        "%",
        of="images_scored",
    ),
    Column(
        "images_attributed_chance",
        "Attributed by chance",
        "one over the number of targets",
        "%",
        tabled=False,
    ),
    Column(
        "images_exact",
        "Recovered exactly",
        "reproduced at a PSNR of 40 dB",
        "%",
        of="images_scored",
    ),
    Column(
        "psnr_db",
        "PSNR",
        "the mean after one-to-one matching",
        "dB",
        controls=("ideal", "plain"),
    ),
    Column(
        "psnr_baseline_db",
        "PSNR of the class mean",
        "or of public images, if that is better",
        "dB",
    ),
    Column("label_overlap", "Labels counted", "the labels counted right", "%"),
    Column(
        "label_overlap_baseline",
        "Labels guessed blind",
        "the overlap that public frequencies give",
        "%",
    ),
)


def image_scores(
    found: Reconstruction, held: Held, public: Records
) -> tuple[dict[str, Any], Arrays]:
    """The scores, and a few private images with the reconstructions matched to them."""
    private, rivalled = held.private, held.rivalled
    real = score_images(found, private, held.decoys, public)
    chance = score_images(found, [*map(held.strangers, private)], held.decoys, public)
    scores = {
        "images_scored": len(real.matched),
        "images_identified": real.identified,
        "images_identified_chance": chance.identified,
        "images_attributed": real.attributed if rivalled else None,
        "images_attributed_chance": 1 / len(private) if rivalled else None,
        "images_exact": real.exact,
        "records_compared": len(real.matched),
        "records_exact": real.exact,
        "records_exact_chance": chance.exact,
        "psnr_db": real.psnr_db,
        "psnr_baseline_db": real.psnr_baseline_db,
        "label_overlap": real.label_overlap,
        "label_overlap_baseline": real.label_overlap_baseline,
    }
    pixels = np.concatenate([images.pixels for images in private[:GALLERY_IMAGES]])
    gallery = {"private": pixels, "recovered": real.matched, "guessed": real.guessed}
    return scores, {
        name: np.rint(255 * shown[:GALLERY_IMAGES]).astype(np.uint8)
        for name, shown in gallery.items()
    }


@dataclass(frozen=True)
class Likeness:
    identified: float  # fraction of the private images that beat all decoys of their class
    attributed: float  # fraction identified and given to the right client
    psnr_db: float  # mean over the private images, after matching
    psnr_baseline_db: float  # the same for the class means or as many public images, if better
    exact: float  # fraction reproduced nearly pixel for pixel
    label_overlap: float | None  # fraction of the labels counted; None without label counts
    label_overlap_baseline: float | None  # the same for the public class frequencies
    matched: Floats  # (private images, channels, height, width); the class mean if none was left
    guessed: Floats  # the same shape: the public mean of each one's class


def score_images(
    reconstruction: Reconstruction, private: Sequence[Records], decoys: Records, auxiliary: Records
) -> Likeness:
    """Score a reconstruction whose owner t is the client that holds `private[t]`."""
    if not private or reconstruction.owners.max(initial=-1) >= len(private):
        raise InputError("Scoring needs the private images of each target of the reconstruction.")
    truth = Records.joined(private)
    clients = np.repeat(np.arange(len(private)), [len(images.labels) for images in private])
    labelled = (truth, auxiliary, reconstruction)
    classes = 1 + max(int(images.labels.max(initial=0)) for images in labelled)
    means = _class_means(auxiliary, classes)

    identified, attributed = _identify(reconstruction, truth, clients, decoys, means)
    pixels, guesses = _flat(truth.pixels), means[truth.labels]
    allowed = (reconstruction.owners == clients[:, None]) | (reconstruction.owners < 0)
    # Among many images some fit by luck, so the baseline may offer as many public ones.
    public = _flat(auxiliary.pixels[np.arange(allowed.shape[1]) % len(auxiliary.labels)])
    baselines = guesses, _match(pixels, public, allowed, guesses)
    matched = _match(pixels, _flat(reconstruction.pixels), allowed, guesses)
    quality = _quality(matched, pixels)
    overlap, overlap_baseline = _label_overlaps(reconstruction.label_counts, private, auxiliary)
    return Likeness(
        identified=float(identified.mean()),
        attributed=float(attributed.mean()),
        psnr_db=float(quality.mean()),
        psnr_baseline_db=max(float(_quality(guess, pixels).mean()) for guess in baselines),
        exact=float(np.mean(quality >= EXACT_PSNR_DB)),
        label_overlap=overlap,
        label_overlap_baseline=overlap_baseline,
        matched=matched.reshape(truth.pixels.shape).astype(np.float32),
        guessed=guesses.reshape(truth.pixels.shape),
    )


def psnr_db(squared_error: Floats) -> Floats:
    """The capped peak signal-to-noise ratio for mean squared errors of pixels in [0, 1]."""
    return -10 * np.log10(np.maximum(squared_error, 10 ** (-MAX_PSNR_DB / 10)))


def _quality(found: Floats, pixels: Floats) -> Floats:
    return psnr_db(np.mean((found - pixels) ** 2, axis=1))


def _flat(pixels: Floats) -> Floats:
    return pixels.reshape(len(pixels), np.prod(pixels.shape[1:])).astype(np.float64)


def _class_means(auxiliary: Records, classes: int) -> Floats:
    """(classes, pixels); a class without public images gets the mean of them all."""
    members = auxiliary.labels == np.arange(classes)[:, None]
    members[~members.any(axis=1)] = True
    sums = members.astype(np.float32) @ auxiliary.pixels.reshape(len(auxiliary.labels), -1)
    return np.asarray(sums / members.sum(axis=1, keepdims=True))


def _directions(deviations: Floats) -> Floats:
    """Unit rows. A row that is only rounding error has no direction and becomes zero."""
    lengths = np.linalg.norm(deviations, axis=1, keepdims=True)
    return np.asarray(deviations / np.where(lengths > 1e-4, lengths, np.inf))


def resemblance(
    found: Reconstruction, candidates: Records, auxiliary: Records, targets: int
) -> Floats:
    """Each candidate's best cosine with a target's shortlisted images, (targets, candidates).

    It is on Fisher's scale, on which a copy stands far above any likeness.
    """
    classes = 1 + max(int(one.labels.max(initial=0)) for one in (found, candidates, auxiliary))
    means, best = _class_means(auxiliary, classes), np.full((targets, len(candidates)), -1.0)
    owners = found.owners[found.listed]
    for label, cosines in _cosines(found, candidates, means):
        columns = candidates.labels == label
        shared = _best(cosines, owners < 0)
        for target in range(targets):
            best[target, columns] = np.maximum(shared, _best(cosines, owners == target))
    return np.asarray(np.arctanh(best.clip(-1 + TIE, 1 - TIE)))


def _cosines(
    found: Reconstruction, candidates: Records, means: Floats
) -> Iterator[tuple[int, Floats]]:
    """For each class, its candidates' cosines with the shortlisted images, all less class means."""
    pixels, labels = _flat(found.pixels[found.listed]), found.labels[found.listed]
    recovered = _directions(pixels - means[labels])
    for label in np.unique(candidates.labels):
        recovered[labels < 0] = _directions(pixels[labels < 0] - means[label])
        own = _flat(candidates.pixels[candidates.labels == label])
        yield label, _directions(own - means[label]) @ recovered.T


def _identify(
    reconstruction: Reconstruction,
    truth: Records,
    clients: Integers,
    decoys: Records,
    means: Floats,
) -> tuple[Flags, Flags]:
    """Which private images are identified, and which of those are attributed.

    A candidate's similarity is its best cosine with a shortlisted image, each less the public mean
    of its class. Nothing in it depends on which candidate is the private one, so any number of
    unrelated images pick that one with probability 1 / (decoys + 1).
    """
    identified, attributed = np.zeros((2, len(clients)), dtype=bool)
    owners = reconstruction.owners[reconstruction.listed]
    rivals = decoys.take(np.flatnonzero(np.isin(decoys.labels, truth.labels)))
    for label, cosines in _cosines(reconstruction, Records.joined([truth, rivals]), means):
        members = np.flatnonzero(truth.labels == label)
        if len(cosines) == len(members):
            raise InputError(f"Class {label} has no decoys. Set some aside for every class.")
        true, best_rival = cosines[: len(members)], cosines[len(members) :].max(axis=0)
        own = owners == clients[members, None]
        allowed = own | (owners < 0)
        identified[members] = _best(true, allowed) > _best(best_rival, allowed) + TIE
        attributed[members] = _best(true, own) > _best(true, ~allowed) + TIE
    return identified, identified & attributed


def _best(cosines: Floats, among: Flags) -> Floats:
    return np.asarray(np.where(among, cosines, -np.inf).max(axis=1, initial=-np.inf))


def _match(pixels: Floats, recovered: Floats, allowed: Flags, guesses: Floats) -> Floats:
    """The one-to-one assignment with the highest total PSNR; `guesses` fill the gaps."""
    from scipy.optimize import linear_sum_assignment

    squares = np.sum(pixels**2, axis=1)[:, None] + np.sum(recovered**2, axis=1)
    quality = psnr_db((squares - 2 * pixels @ recovered.T) / pixels.shape[1])
    rows, columns = linear_sum_assignment(np.where(allowed, quality, -1e4), maximize=True)
    kept = allowed[rows, columns]
    matched = guesses.copy()
    matched[rows[kept]] = recovered[columns[kept]]
    return matched


def _label_overlaps(
    counts: Integers | None, private: Sequence[Records], auxiliary: Records
) -> tuple[float, float] | tuple[None, None]:
    if counts is None:
        return None, None
    classes = counts.shape[1]
    true = np.stack([np.bincount(images.labels, minlength=classes) for images in private])
    if len(counts) != len(true):  # counts read from the mean belong to all clients together
        counts, true = counts.sum(axis=0, keepdims=True), true.sum(axis=0, keepdims=True)
    frequencies = np.bincount(auxiliary.labels, minlength=classes) / len(auxiliary.labels)
    guess = true.sum(axis=1, keepdims=True) * frequencies
    return (
        float(np.minimum(counts, true).sum() / true.sum()),
        float(np.minimum(guess, true).sum() / true.sum()),
    )
