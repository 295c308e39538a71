import itertools
from dataclasses import replace

import numpy as np
import pytest

from secagg_bench.base.errors import InputError
from secagg_bench.workloads.images.scores import MAX_PSNR_DB, score_images
from secagg_bench.workloads.records import Reconstruction, Records

CENTRES = np.random.default_rng(0).uniform(0.3, 0.7, (3, 1, 4, 4))


def draw(labels, seed):
    labels = np.asarray(labels)
    spread = np.random.default_rng(seed).uniform(-0.3, 0.3, (len(labels), 1, 4, 4))
    return Records((CENTRES[labels] + spread).astype(np.float32), labels)


DECOYS, PUBLIC = draw(np.arange(297) % 3, 1), draw(np.arange(300) % 3, 2)
MEANS = np.stack([PUBLIC.pixels[PUBLIC.labels == label].mean(axis=0) for label in range(3)])
PRIVATE = [draw([0, 1, 1, 2], seed) for seed in range(10, 20)]
COPY = Reconstruction(
    np.concatenate([images.pixels for images in PRIVATE]),
    np.tile([0, 1, 1, 2], 10),
    np.repeat(np.arange(10), 4),
)


def score(found, private=PRIVATE):
    return score_images(found, private, DECOYS, PUBLIC)


def blurred(std):
    noise = std * np.random.default_rng(3).standard_normal(COPY.pixels.shape)
    return replace(COPY, pixels=COPY.pixels + noise)


def psnr(one, other):
    return -10 * np.log10(np.mean((one - other) ** 2))


def literal_identified(found):
    def similarity(candidate, label, client):
        one, best = (candidate - MEANS[label]).ravel(), -np.inf
        for pixels, own, owner in zip(found.pixels, found.labels, found.owners, strict=True):
            if owner in (client, -1):
                other = (pixels - MEANS[own if own >= 0 else label]).ravel()
                best = max(best, one @ other / np.sqrt((one @ one) * (other @ other)))
        return best

    return np.mean(
        [
            similarity(image, label, client)
            > max(similarity(one, label, client) for one in DECOYS.pixels[DECOYS.labels == label])
            for client, images in enumerate(PRIVATE)
            for image, label in zip(images.pixels, images.labels, strict=True)
        ]
    )


def test_identification_equals_a_literal_line_up_of_99_decoys():
    found, position = blurred(0.15), np.arange(40)
    labels = np.where(position % 3, found.labels, -1)
    found = replace(found, labels=labels, owners=np.where(position % 7, found.owners, -1))
    assert 0.2 < score(found).identified == literal_identified(found) < 0.9


def test_a_copy_scores_fully():
    scores = score(COPY)
    assert scores.identified == scores.attributed == scores.exact == 1
    assert scores.psnr_db == MAX_PSNR_DB


@pytest.mark.parametrize("count", [1, 30, 300])
def test_more_unrelated_images_buy_neither_identification_nor_psnr(count):
    identified, gains = [], []
    for seed in range(4):
        guesses = draw(np.arange(count) % 3, 100 + seed)
        found = Reconstruction(guesses.pixels, guesses.labels, np.full(count, -1))
        scores = score(found, [draw(np.arange(300 if seed else 40) % 3, 200 + seed)])
        identified.append(scores.identified)
        gains.append(scores.psnr_db - scores.psnr_baseline_db)
    assert np.mean(identified[1:]) < 0.025
    assert max(gains) < 0.5


def test_the_class_mean_identifies_nothing_and_is_the_psnr_baseline():
    scores = score(replace(COPY, pixels=MEANS[COPY.labels]))
    literal = np.mean(list(map(psnr, MEANS[COPY.labels], COPY.pixels)))
    assert scores.identified == 0
    assert scores.psnr_baseline_db == pytest.approx(literal, abs=1e-4)


def test_a_decoy_equal_to_the_private_image_is_no_win():
    private = [Records(DECOYS.pixels[:3], DECOYS.labels[:3])]
    found = Reconstruction(DECOYS.pixels[:3], DECOYS.labels[:3], np.zeros(3, int))
    assert score(found, private).identified == 0


def test_recovered_is_not_attributed():
    nobodys = score(replace(COPY, owners=np.full(40, -1)))
    assert (nobodys.identified, nobodys.attributed) == (1, 0)
    everybodys = Reconstruction(
        np.tile(COPY.pixels, (10, 1, 1, 1)), np.tile(COPY.labels, 10), np.repeat(np.arange(10), 40)
    )
    assert (score(everybodys).identified, score(everybodys).attributed) == (1, 0)
    wrong = score(replace(COPY, owners=(COPY.owners + 1) % 10))
    assert wrong.attributed == wrong.exact == 0
    assert wrong.identified <= 0.05


def test_only_the_shortlist_identifies_but_every_image_counts_for_psnr():
    scores = score(replace(COPY, shortlist=COPY.owners < 3))
    assert (scores.identified, scores.exact) == (0.3, 1)


def test_psnr_is_that_of_the_best_permutation():
    pixels = blurred(0.3).pixels[3::-1]
    best = max(
        np.mean(list(map(psnr, pixels[list(order)], PRIVATE[0].pixels)))
        for order in itertools.permutations(range(4))
    )
    scores = score(Reconstruction(pixels, np.full(4, -1), np.zeros(4, int)), PRIVATE[:1])
    assert scores.psnr_db == pytest.approx(best)


def test_one_exact_image_counts_once_and_leaves_the_mean_finite():
    scores = score(Reconstruction(COPY.pixels[:1], COPY.labels[:1], COPY.owners[:1]), PRIVATE[:1])
    rest = sum(map(psnr, MEANS[[1, 1, 2]], PRIVATE[0].pixels[1:]))
    assert scores.psnr_db == pytest.approx((MAX_PSNR_DB + rest) / 4, abs=1e-4)
    assert scores.exact == 0.25


def test_no_images_score_as_the_baseline():
    scores = score(Reconstruction(COPY.pixels[:0], COPY.labels[:0], COPY.owners[:0]))
    assert (scores.identified, scores.psnr_db) == (0, scores.psnr_baseline_db)
    assert scores.label_overlap is None


def test_label_overlap_and_its_baseline_for_clients_and_for_their_sum():
    scores = score(replace(COPY, label_counts=np.tile([2, 2, 0], (10, 1))))
    assert scores.label_overlap == 0.75
    assert scores.label_overlap_baseline == pytest.approx((1 + 4 / 3 + 1) / 4)
    assert score(replace(COPY, label_counts=np.array([[10, 24, 6]]))).label_overlap == 0.9


def test_bad_input_is_named():
    with pytest.raises(InputError, match="each target"):
        score(COPY, PRIVATE[:3])
    with pytest.raises(InputError, match="Class 1 has no decoys"):
        score_images(COPY, PRIVATE, draw([0, 2], 1), PUBLIC)
