"""Can a raw view tell apart two cohorts with one sum?

Replays suggest a score. It accuses only if it then parts the two cohorts without one mistake,
under secrets that it has not met.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.base.arrays import Flags, Floats, Integers
from secagg_bench.base.seeds import derive_rng
from secagg_bench.experiment.checks.box import Box, Replayed, numbers_of
from secagg_bench.experiment.checks.readings import SPARE, Raw, Reading, Samples
from secagg_bench.scoring.same_sum import WON
from secagg_bench.transcripts.clear import ClearUploads
from secagg_bench.wire.findings import Finding, Status, circumstances, doubt, numbered, sentence
from secagg_bench.wire.replays import Irregular
from secagg_bench.wire.survey import is_narrow

SAMPLES = 6  # of the secrets, from which a number's spread is estimated
CONFIRMING = 16  # of each cohort: chance parts them once in 6·10⁸ times
PROMISING = 3.0  # deviations between the cohorts' scores
SUM_CHANGES = 4
FINEST, COARSEST = 1e-3, 0.3  # the share of a change of the sum that rounding may leave
NOISE_SAMPLES, UNDERCUT = 100, 1.75  # so few make a spread that much too small once in 10⁹ times
MOST_COMBINED = 512  # numbers
WIRE = "or write the protocol as an sb.WireScheme"
UNCOMBINED = "that the numbers which no update moves, too many to combine, unmask nothing"


@dataclass(frozen=True)
class Pair:
    cohorts: tuple[Floats, Floats]  # each (rounds, clients, d)
    views: tuple[Raw, Raw]  # under the same secrets
    again: tuple[Raw, Raw]  # under some others
    others: list[Raw]  # of the first cohort with one update changed, and so another sum
    rounding: float  # by which the server's means differ, over what such a change does


class Contrast:
    """Raises `Irregular` if the secrets decide the length of the view."""

    def __init__(self, box: Box, who: str) -> None:
        self.box, self.who, self.rng = box, who, derive_rng(box.seed, "contrast")
        self._salts = itertools.count(2)
        self._remarks: list[Finding] = []
        self.first = box.play()
        weights, colluders = box.round.weights, box.access.colluders
        self.honest = [
            [one for one in played.contributors if weights[one] and one not in colluders]
            for played in self.first
        ]

    def findings(self, combine: bool) -> Iterator[Finding]:
        """With `combine`, all linear relations are tried, which needs a short vector."""
        if max(map(len, self.honest)) < 2:
            return  # the sum itself is one client's
        if not (pairs := [*itertools.islice(self._pairs(), 2 if self.box.scheme.slow else None)]):
            yield doubt(self.box, "no two cohorts were found that the scheme gives one sum")
            return
        for pair in pairs:
            if len(pair.views[0]) != len(pair.views[1]) and self._parts(pair, len):
                yield self._leak("the updates decide how many numbers it gets")
        readings = self._readings(pairs, combine)
        for (samples, reading), pair in itertools.product(readings, pairs):
            yield from self._test(samples, reading, pair)
        if not combine:
            yield from self._widths(readings[0][0], pairs[0])
        yield from self._remarks

    def undercuts(self, sensitivity: float, shift: float) -> str | None:
        """Where the raw view shows an update of this norm by more than `shift` deviations."""
        box, (honest, *_) = self.box, self.honest
        if not honest:
            return None
        cohorts = np.zeros((2, *box.shape))
        cohorts[1, 0, max(honest, key=box.round.weights.__getitem__), 0] = sensitivity
        (one, other), (again, more) = (
            [numbers_of(box.play(own, box.secrets(salt))) for own in cohorts] for salt in (0, 1)
        )
        pair = Pair((cohorts[0], cohorts[1]), (one, other), (again, more), [one], 0.0)
        readings, views = self._readings([pair], True), self._fresh(cohorts[0], NOISE_SAMPLES)
        for samples, reading in readings:
            change = _contrast(samples, reading, pair)[0]
            spread = np.std([reading.read(view) for view in views], axis=0, ddof=1)
            if len(found := np.flatnonzero(np.abs(change) > UNDERCUT * shift * spread)):
                where = self._name(pair, reading.sources(int(found[0])))
                return f"Less noise than the view declares covers what follows from {where}."
        return None

    def _readings(self, pairs: list[Pair], combine: bool) -> list[tuple[Samples, Reading]]:
        views = [pairs[0].views[0], *self._fresh(pairs[0].cohorts[0], SAMPLES - 1)]
        others = (one for pair in pairs for one in (*pair.views, *pair.again, *pair.others))
        if len({len(one) for one in (*views, *others)}) > 1:
            raise Irregular
        plain = Samples(views)
        moved = np.any([one != p.views[0] for p in pairs for one in (p.views[1], *p.others)], 0)
        masked = plain.varying & moved if (plain.varying & moved).any() else plain.varying
        words = masked & plain.whole
        rings = plain.moduli(words, self.box.scheme) if words.any() else []
        used, more = np.zeros(0, int), []
        if combine:
            used = np.concatenate([*map(np.flatnonzero, (masked, plain.varying & ~masked))])
            if len(used) > MOST_COMBINED:
                used = np.flatnonzero(masked & moved)
                self._remarks.append(Finding(Status.HOLDS, assumptions=(UNCOMBINED,)))
            if len(used) > MOST_COMBINED:
                why = f"the view has too many numbers to combine. Use fewer clients, {WIRE}"
                self._remarks.append(doubt(self.box, why))
                used = used[:0]
            more = self._fresh(pairs[0].cohorts[0], len(used) + SPARE)
        return [
            (samples, reading)
            for samples in [replace(plain, ring=ring) for ring in rings] or [plain]
            for reading in (samples.each(), samples.pairs(), *samples.combinations(used, more))
        ]

    def _test(self, samples: Samples, reading: Reading, pair: Pair) -> Iterator[Finding]:
        change, spread = _contrast(samples, reading, pair)
        shares = (change / np.maximum(spread, FINEST * np.abs(change) + 1e-300)) ** 2
        if shares.sum() < PROMISING**2:
            return
        weights = np.divide(shares, change, out=np.zeros(len(change)), where=change != 0)
        if self._parts(pair, lambda view: float(weights @ reading.read(view))):
            telling = np.flatnonzero(shares >= shares.max() / 2)
            sources = min(map(reading.sources, telling[:MOST_COMBINED]), key=len)
            if len(sources) == 1 and reading.modulus is None:
                sources = telling
            yield self._leak(reading.fault.format(self._name(pair, sources)))

    def _widths(self, samples: Samples, pair: Pair) -> Iterator[Finding]:
        """Masks that are no uniform words hide only as far as their declared noise says."""
        if is_derived(self.first[0]):
            return
        change, spread = _contrast(samples, samples.each(), pair)
        masked = (change != 0) & samples.varying
        words, ring = masked & samples.whole, samples.ring
        if words.any() and (
            ring is None or is_narrow(ring, samples.shift(samples.views[1], words))
        ):
            yield doubt(
                self.box,
                f"the masks of {self._name(pair, np.flatnonzero(words))} are not uniform modulo a "
                "power of two, or a prime that the scheme's class or file names. Give words as "
                f"integers, {WIRE}",
            )
        if (reals := masked & ~samples.whole).any():
            distance = np.linalg.norm(change[reals] / np.sqrt(np.mean(spread[reals] ** 2)))
            if math.erf(distance / math.sqrt(4 * len(self.honest[0]))) >= WON:
                yield doubt(
                    self.box,
                    f"the masks of {self._name(pair, np.flatnonzero(reals))} are real numbers, too "
                    "narrow to hide updates of this size. Declare them in sb.ClearUploads",
                )

    def _parts(self, pair: Pair, score: Callable[[Raw], float]) -> bool:
        ones, others = [], []
        for _ in range(CONFIRMING):
            one, other = (self._fresh(cohort, 1)[0] for cohort in pair.cohorts)
            if (len(one), len(other)) != tuple(map(len, pair.views)):
                raise Irregular
            ones.append(score(one))
            others.append(score(other))
            if not (max(ones) < min(others) or max(others) < min(ones)):
                return False
        return True

    def _fresh(self, cohort: Floats, count: int) -> list[Raw]:
        box = self.box
        return [numbers_of(box.play(cohort, box.secrets(next(self._salts)))) for _ in range(count)]

    def _pairs(self) -> Iterator[Pair]:
        """Each client is opposed to either neighbour in an order: one at random, one by weight."""
        weights = self.box.round.weights
        orders = [[self.rng.permutation(own).tolist() for own in self.honest]]
        if np.ptp(weights[weights > 0]):
            orders.append([sorted(own, key=weights.__getitem__) for own in orders[0]])
        for equal, order in enumerate(orders):
            for start in (0, 1):
                couples = [
                    (at, one, other)
                    for at, own in enumerate(order)
                    for one, other in zip(own[start::2], own[start + 1 :: 2], strict=False)
                    if not equal or weights[one] == weights[other]
                ]
                if couples and (pair := self._pair(couples)):
                    yield pair

    def _pair(self, couples: list[tuple[int, int, int]]) -> Pair | None:
        """Sparsifying, clipping and rounding treat opposites alike, and so keep the sum."""
        box, rng, weights = self.box, self.rng, self.box.round.weights
        dimension = box.shape[2]
        dense, sparse = np.array(np.broadcast_to(box.round.updates, (2, *box.shape)), float)

        def signs() -> Floats:
            return np.asarray(box.usual * rng.choice([-1.0, 1.0], dimension))

        for at, one, other in couples:
            factors = np.array([weights[other], -weights[one]]) / weights[[one, other]].max()
            some = rng.permutation(dimension) < max(dimension // 2, 2)
            dense[at, [one, other]] = np.outer(factors, signs() * rng.uniform(0.5, 1, dimension))
            sparse[at, [one, other]] = np.outer(factors, signs() * some * rng.uniform(0.1, 0.25))
        base, opposed, others = box.play(dense), box.play(sparse), []
        for count in range(SUM_CHANGES):
            changed = dense.copy()
            for at, one, _ in {one[0]: one for one in rng.permutation(couples).tolist()}.values():
                changed[at, one] = signs() / (1 + count % 2) * (count != 0)
            others.append(box.play(changed))

        def gap(part: Callable[[list[Replayed]], Floats]) -> float:
            gaps = [np.linalg.norm(part(one) - part(base)) for one in (opposed, *others)]
            return float(gaps[0] / np.max(gaps[1:], initial=1e-300))

        def sums(played: list[Replayed]) -> Floats:
            rounds = zip(played, self.honest, strict=True)
            return np.array([weights[own] @ one.sent[own] for one, own in rounds])

        def means(played: list[Replayed]) -> Floats:
            digital = (one for one in played if not (one.transcript and one.transcript.analogue))
            return np.array([one.mean for one in digital if one.mean is not None])

        if [one.contributors for one in opposed] != [one.contributors for one in base]:
            return None
        if gap(sums) > FINEST or (rounding := gap(means)) > COARSEST / 10:
            return None
        first, second = (numbers_of(box.play(own, box.secrets(1))) for own in (dense, sparse))
        views = numbers_of(base), numbers_of(opposed)
        return Pair((dense, sparse), views, (first, second), [*map(numbers_of, others)], rounding)

    def _name(self, pair: Pair, numbers: Integers) -> str:
        """With the clients whose updates move them."""
        box, clients = self.box, []
        for client in sorted({*itertools.chain(*self.honest)}):
            changed = pair.cohorts[0].copy()
            changed[:, client] = box.usual * self.rng.uniform(-1, 1, box.shape[2])
            view = numbers_of(box.play(changed))
            if len(view) != len(pair.views[0]) or (view != pair.views[0])[numbers].any():
                clients.append(client)
        follow = f" (from {numbered('client', clients)})" if clients else ""
        return f"{numbered('number', numbers)} of its raw view{follow}"

    def _leak(self, fault: str) -> Finding:
        rounds, clients, dimension = self.box.shape
        indices = [one.index for one in self.box.rounds]
        when = f"in {numbered('round', indices)}, " * (rounds > 1 or indices[0] > 0)
        return Finding(
            Status.LEAKS,
            sentence(
                f"{when}{circumstances(self.box)}{self.who} learns more than the sum: {fault}, "
                f"with {clients} clients and {dimension:,} entries"
            ),
        )


def is_derived(played: Replayed) -> bool:
    """Whether the toolkit made the view from the uploads or symbols, and their declared noise."""
    transcript = played.transcript
    return isinstance(transcript, ClearUploads) or bool(transcript and transcript.analogue)


def _contrast(samples: Samples, reading: Reading, pair: Pair) -> tuple[Floats, Floats]:
    """What the other cohort adds, whatever the secrets and beyond rounding; and their spread."""
    base = reading.read(pair.views[0])
    change = reading.read(pair.views[1]) - base
    again = reading.read(pair.again[1]) - reading.read(pair.again[0])
    of_sum = np.max([np.abs(reading.read(one) - base) for one in pair.others], axis=0)
    spread = np.std([reading.read(one) for one in samples.views], axis=0, ddof=1)
    floor = max(FINEST, 10 * pair.rounding) * of_sum + 1e-9 * np.abs(base)
    real: Flags = (np.abs(change) > floor) & (np.abs(change - again) <= np.abs(change) / 2)
    if reading.modulus and pair.rounding > 1e-9:
        real &= of_sum < reading.modulus / 16
    return change * real, spread
