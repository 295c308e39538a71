"""Classifiers that guess a round's cohort from its view, and a bound on how well they do."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from secagg_bench.base.arrays import Flags, Floats, Integers

FALSE_ALARMS = 0.001  # of all the tests together, on a scheme whose view depends on the sum alone
SHARES = (1, 0.25, 0.06)  # of the rounds, the surest, on which a guess is made
GUESSERS = 8
MOST_LINEAR, MOST_QUADRATIC, MOST_FOR_TREES = 512, 48, 48  # features


@dataclass(frozen=True)
class Rounds:
    raw: Floats  # (rounds, any)
    equalised: Floats  # (rounds, any)
    picks: Integers  # each round's cohort: 0 for the plain one
    runs: Integers  # rounds of one run share their secrets, and are in order


def advantages(rounds: Rounds, dither: float, rng: np.random.Generator) -> list[float]:
    """For each other cohort against the plain one, a lower bound on P(right) − P(wrong)."""
    raw, equalised = (_blurred(one, dither, rng) for one in (rounds.raw, rounds.equalised))
    picks, others = rounds.picks, range(1, rounds.picks.max() + 1)
    level = FALSE_ALARMS / (2 * GUESSERS * len(SHARES) * len(others))
    learned = list(_learned(raw, equalised, rounds, rng))
    distances = list(_distances(raw, equalised, dither))
    assert len(learned) + len(distances) <= GUESSERS
    found = []
    for other in others:
        playing = np.isin(picks, (0, other))
        guesses = [_recalled(one[playing][:, playing], picks[playing]) for one in distances]
        for held, scores in learned:
            lead = (scores[:, other] - scores[:, 0])[playing[held]]
            guesses.append(((lead > 0) == (picks[held & playing] == other), np.abs(lead)))
        found.append(max(_advantage(right, sureness, level) for right, sureness in guesses))
    return found


def _blurred(values: Floats, dither: float, rng: np.random.Generator) -> Floats:
    """The columns that vary. A view in smaller units than the updates gets less dither."""
    dither = min(dither, 1e-3 * float(np.abs(values).max())) or 1
    varying = np.ptp(values, axis=0) > 0
    values = values[:, varying] if varying.any() else values[:, :1]
    return np.asarray(values + rng.normal(0, dither, values.shape))


def _learned(
    raw: Floats, equalised: Floats, rounds: Rounds, rng: np.random.Generator
) -> Iterator[tuple[Flags, Floats]]:
    """Trained on half of the runs: the rounds held out, and their (held, cohorts) scores."""
    from sklearn.discriminant_analysis import (
        LinearDiscriminantAnalysis,
        QuadraticDiscriminantAnalysis,
    )
    from sklearn.ensemble import ExtraTreesClassifier

    picks, training = rounds.picks, rounds.runs % 2 == 0
    later = np.diff(rounds.runs, prepend=-1) == 0
    every = np.ones(len(picks), bool)
    told = np.eye(picks.max() + 1)[np.roll(picks, 1), 1:]

    def scored(model: Any, features: Floats, usable: Flags) -> tuple[Flags, Floats]:
        held = usable & ~training
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of constant and collinear features, which views have
            model.fit(features[usable & training], picks[usable & training])
            score = getattr(model, "decision_function", None) or model.predict_proba
            return held, np.nan_to_num(score(features[held]))

    def with_last(values: Floats) -> Floats:
        """A mask that comes back cancels against the round before, whose cohort is given."""
        return np.hstack([values, np.roll(values, 1, axis=0), told])

    # Masks are many orders wider than what they hide, so no direction may be dropped as too small.
    for features, usable in ((raw, every), (equalised, every), (with_last(raw), later)):
        if features.shape[1] <= MOST_LINEAR:
            yield scored(LinearDiscriminantAnalysis(tol=1e-14), features, usable)
    if raw.shape[1] <= MOST_QUADRATIC and raw.shape[1] < np.bincount(picks[training]).min():
        yield scored(QuadraticDiscriminantAnalysis(tol=0), raw, every)
    # The best of all traits are among the best of each kind, so no wide table is ever built.
    traits = (_telling(one, picks, training) for one in _traits(raw, equalised, later))
    forest = ExtraTreesClassifier(50, random_state=int(rng.integers(2**31)))
    yield scored(forest, _telling(np.hstack(list(traits)), picks, training), every)


def _traits(raw: Floats, equalised: Floats, later: Flags) -> Iterator[Floats]:
    """Sizes, order statistics, low digits and changes survive many ways of scrambling a vector."""
    yield from (raw, equalised)
    yield from map(np.abs, (raw, equalised))
    yield np.sort(raw, axis=1)
    yield np.sum(raw**2, axis=1, keepdims=True)
    # Single precision is far quicker, and is enough once whole turns are taken off.
    angles = (np.pi * (raw - 2 * np.rint(raw / 2))).astype(np.float32)
    yield np.cos(angles)
    yield np.sin(2 * angles)
    yield (raw - np.roll(raw, 1, axis=0)) * later[:, None]


def _telling(features: Floats, picks: Integers, training: Flags) -> Floats:
    """The columns whose means differ most between the cohorts of the training rounds."""
    from sklearn.feature_selection import SelectKBest

    if features.shape[1] > MOST_FOR_TREES:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of constant features
            known = features[training].clip(-1e18, 1e18)
            chosen = SelectKBest(k=MOST_FOR_TREES).fit(known, picks[training])
        features = features[:, chosen.get_support()]
    return features.clip(-1e18, 1e18)


def _distances(raw: Floats, equalised: Floats, dither: float) -> Iterator[Floats]:
    """Between all rounds: Euclidean, and by the count of numbers that do not repeat."""
    from sklearn.metrics import euclidean_distances

    for values in (raw, equalised):
        yield euclidean_distances((values - values.mean(axis=0)) / values.std(axis=0).clip(1e-300))
    yield scipy.spatial.distance.squareform(
        scipy.spatial.distance.pdist(np.rint(raw / (30 * dither)), "hamming")
    )


def _recalled(distances: Floats, picks: Integers) -> tuple[Flags, Floats]:
    """Guess the cohort of the nearest earlier round. If views tell nothing, each is a coin."""
    earlier = np.where(np.tri(len(picks), k=-1, dtype=bool), distances, np.inf)[1:]
    return picks[earlier.argmin(axis=1)] == picks[1:], -earlier.min(axis=1)


def _advantage(right: Flags, sureness: Floats, level: float) -> float:
    """By Clopper–Pearson bounds on how often a guess is made, and on how often that is right."""

    def least(hits: int, count: int) -> float:
        return float(scipy.stats.beta.ppf(level, hits, count - hits + 1)) if hits else 0.0

    ranked = right[np.argsort(-sureness, kind="stable")]
    counts = (round(share * len(right)) for share in SHARES)
    return max(
        least(count, len(right)) * max(2 * least(int(ranked[:count].sum()), count) - 1, 0)
        for count in counts
    )
