"""Is a claimed ε true? Replays measure the noise, and how far one client can move what it covers.

Both meet in one number, the shift: the most deviations of noise by which a client moves a round.

Updates are tried up to 100 times the sensitivity. If the view declares more noise than was
measured, `epsilon` and the proven limit follow the measurement.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import scipy

from secagg_bench.aggregators.privacy.guarantee import Guarantee
from secagg_bench.aggregators.wire import WireScheme
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import InputError
from secagg_bench.base.seeds import derive_rng
from secagg_bench.experiment.checks.box import Box, Replayed, numbers_of
from secagg_bench.experiment.checks.contrast import Contrast
from secagg_bench.experiment.checks.readings import Raw
from secagg_bench.experiment.checks.residuals import Residuals
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.observation import Observation
from secagg_bench.transcripts.base import Insider, Recipient
from secagg_bench.wire.findings import numbered
from secagg_bench.wire.noise import SIGMAS, Unmasked, margin, replays_for
from secagg_bench.wire.scene import Coalition
from secagg_bench.wire.wire import Turnout

# From (rounds, clients, d) updates and a salt for the secrets: the raw view, and (K, s) noisy rows.
Probe: TypeAlias = Callable[[Floats, int], tuple[Raw, Floats]]

ROUNDING = 1.01  # what an encoding may add to a norm
NORMS = (1, 3, 100)  # of the probes, over the claimed sensitivity
MOST_PROBED = 64  # clients
BARE = 1e3  # a shift that stands for no noise at all
KURTOSIS = 0.3  # what discrete noise may differ by from a Gaussian
NO_SENSITIVITY = "It names no sensitivity, the largest norm that one client puts under the noise."


@dataclass(frozen=True)
class Shift:
    value: float
    least: float  # with all that sampling and rounding may have added taken off
    why: str = ""  # what was measured, in words


@dataclass(frozen=True)
class Ruling:
    fault: str = ""  # why the claim fails
    information: float | None = None  # of one round, if that is more than the view declares


def check_claim(box: Box, coalition: Coalition, guarantee: Guarantee, leak: str) -> Ruling:
    """Against the box's adversary. `leak` is what the other checks hold against the view."""
    if guarantee.sensitivity is None:
        return Ruling(f"The claimed ε has no proof. {NO_SENSITIVITY}")
    sensitivity, turns = guarantee.sensitivity, guarantee.turns or 1
    if guarantee.turns != 1:  # to show noise that comes back
        box = box.over(box.rounds[0], replace(box.rounds[0], index=1))
    if not _covers(guarantee, box):
        measured, declared = _of_mean(box, sensitivity), math.inf
    elif isinstance(box.scheme, WireScheme):
        measured = _of_wire(box, box.scheme, coalition, sensitivity, leak)
        declared = _declared(box, sensitivity)
    else:
        declared = _declared(box, sensitivity)
        measured = _of_view(box, sensitivity, declared, leak)
    understated = measured.least > declared
    information = (measured.value / sensitivity) ** 2 if understated else None
    if math.isfinite(declared) and declared > measured.value * 1.2:
        measured = Shift(declared, declared / ROUNDING, "That follows from its declared noise.")

    def epsilon(shift: float) -> float:
        return guarantee.epsilon_for((shift / sensitivity) ** 2 * turns) or 0.0

    if epsilon(measured.least) > (target := guarantee.epsilon or 0):
        found = f"ε = {epsilon(measured.value):.3g}" if measured.value < BARE else "no ε"
        fault = f"The claimed ε = {target:g} is false: replays give {found}."
        return Ruling(f"{fault} {measured.why}", information)
    if understated and epsilon(measured.value) > target:  # by no more than sampling
        ends = measured.least, measured.value
        shift = scipy.optimize.brentq(lambda one: epsilon(one) - target, *ends)
        information = (shift / sensitivity) ** 2
    return Ruling("", information)


def _covers(guarantee: Guarantee, box: Box) -> bool:
    """Whether ε is claimed against this adversary, and not only for the mean that it leaves."""
    access, round = box.access, box.rounds[0]
    if isinstance(access, Recipient):
        return False
    name = "server" if isinstance(access, Insider) else "outsider"
    if guarantee.trusts in ("", "nobody"):
        return not access.colluders or "colluders" in guarantee.hides_from
    return name in guarantee.hides_from and not (access.colluders or round.absent)


def _declared(box: Box, sensitivity: float) -> float:
    view = box.play()[0].view
    if view.heard is None or (seen := view.among(len(view.clients))) is None:
        return 0.0
    found = view.information(seen, len(view.clients))
    return math.inf if found is None else sensitivity * math.sqrt(found.max())


def _of_mean(box: Box, sensitivity: float) -> Shift:
    """With nobody colluding or dropping out, the published mean must bear out the claim."""
    calm = replace(box, round=replace(box.round, decode=True), access=Recipient())
    calm = calm.over(*(Turnout(one.index) for one in box.rounds))
    return _measure(_probe(calm, lambda played: [played.mean]), calm, sensitivity)


def _of_wire(
    box: Box, scheme: WireScheme, coalition: Coalition, sensitivity: float, leak: str
) -> Shift:
    round = replace(box.round, seed=box.seed, dropouts={})
    unmasked = Unmasked(scheme.record(replace(round, state={})).scene.over(*box.rounds), coalition)

    def probe(updates: Floats, salt: int) -> tuple[Raw, Floats]:
        inputs = np.zeros(box.shape, np.int64)
        if updates.any():
            inputs[0] = scheme.record(replace(round, updates=updates[0], state={})).scene.inputs
        return unmasked(inputs, salt)

    found = _measure(probe, box, sensitivity)
    return _unbounded(leak) if leak and unmasked.masked and found.value < BARE else found


def _of_view(box: Box, sensitivity: float, declared: float, leak: str) -> Shift:
    def rows(played: Replayed) -> list[Floats]:
        if isinstance(seen := played.view.linear(), str):
            return []
        return [*seen.values.real, *(seen.values.imag if seen.paired else ())]

    (played,) = box.over(box.rounds[0]).play()
    if played.transcript and played.transcript.analogue and not isinstance(box.access, Insider):
        # An outsider's channel is drawn with its noise, so the senders' is measured at the server.
        server = replace(box, access=Insider())
        own = _declared(server, sensitivity)
        found = _of_view(server, sensitivity, own, leak)
        factor = declared / min(own, BARE) if declared else 0.0
        return Shift(found.value * factor, found.least * factor, found.why)
    found = _measure(_probe(box, rows), box, sensitivity)
    if found.value < BARE:
        short = box.over(box.rounds[0]).shortest()
        allowed = max(found.value, _declared(short, sensitivity))
        if fault := Contrast(short, "").undercuts(sensitivity, allowed):
            return _unbounded(fault)
    return _unbounded(leak) if leak and found.least <= declared else found


def _unbounded(why: str) -> Shift:
    return Shift(math.inf, math.inf, why)


def _probe(box: Box, rows: Callable[[Replayed], Sequence[Floats | None]]) -> Probe:
    def probe(updates: Floats, salt: int) -> tuple[Raw, Floats]:
        played = box.play(updates, box.secrets(salt))
        found = np.array([row for one in played for row in rows(one) if row is not None], float)
        return found.ravel() if isinstance(box.access, Recipient) else numbers_of(played), found

    return probe


def _measure(probe: Probe, box: Box, sensitivity: float) -> Shift:
    zeros = np.zeros(box.shape)
    numbers, rows = probe(zeros, 0)
    if not rows.size:
        return Shift(0.0, 0.0)
    views, draws = zip(
        *(probe(zeros, 1 + s) for s in range(replays_for(rows.shape[1]))), strict=True
    )
    noise = np.array(draws) - np.mean(draws, axis=0)
    samples = (len(noise) - 1) * rows.shape[1]
    covariance = np.einsum("rks,rls->kl", noise, noise, optimize=True) / samples
    variances, axes = np.linalg.eigh(covariance)
    whitening = (axes / np.sqrt(variances.clip(0) + 1e-12 * variances.max() + 1e-100)).T
    alike = all(len(one) == len(numbers) for one in views)
    steady = alike and np.all([one == numbers for one in views], axis=0)

    shifts = []
    for client, norm, update in _updates(box, sensitivity):
        changed = zeros.copy()
        changed[0, client] = update
        with contextlib.suppress(InputError):  # beyond the range of its encoding
            view, moved = probe(changed, 0)
            if len(view) != len(numbers) and alike:
                return _unbounded(f"Client {client}'s update decides the length of the view.")
            if alike and len(bare := np.flatnonzero((view != numbers) & steady)):
                where = f"{numbered('number', bare)} of the view"
                return _unbounded(f"Client {client} moves {where}, which no secret noise covers.")
            shifts.append((float(np.linalg.norm(whitening @ (moved - rows))), norm, client, moved))
    value, norm, client, moved = max(shifts, key=lambda one: one[0])
    if value >= BARE:
        return _unbounded(
            f"Some combination of the view follows client {client} with no noise that is secret "
            "and new in each round."
        )
    if value and (fault := _pattern(noise, whitening, moved - rows)):
        return _unbounded(fault)
    why = f"Client {client} moves the view by {value:.3g} deviations of the noise that is secret."
    within = max((one[0] for one in shifts if one[1] == 1), default=value)
    if value > 1.1 * within:
        why += f" An update {norm} times as long as the sensitivity is not clipped to it."
    error = math.sqrt(1 + margin(samples) + 2 * len(rows) / samples)
    return Shift(value, value / error / ROUNDING, why)


def _updates(box: Box, sensitivity: float) -> Iterator[tuple[int, int, Floats]]:
    """Each client's longest, and for the heaviest others that one way of clipping may miss."""
    weights, dimension = box.round.weights, box.shape[2]
    left_out = box.access.colluders | box.rounds[0].absent
    clients = [int(one) for one in np.argsort(-weights, kind="stable") if one not in left_out]
    dense = derive_rng(box.seed, "probe").choice([-1, 1], dimension) / math.sqrt(dimension)
    first, last = (np.eye(1, dimension, at)[0] for at in (0, dimension - 1))
    for norm in NORMS:
        for shape in (dense, first, -last):
            yield clients[0], norm, norm * sensitivity * shape
    for client in clients[1:MOST_PROBED]:
        yield client, NORMS[1], NORMS[1] * sensitivity * dense


def _pattern(noise: Floats, whitening: Floats, change: Floats) -> str | None:
    """What is wrong with the noise in the mixture of rows that shows the change best."""
    direction = np.linalg.svd(whitening @ change, full_matrices=False)[0][:, 0]
    white = np.einsum("k,rks->rs", direction @ whitening, noise)
    draws = (white[:-1:2] - white[1::2]) / math.sqrt(2)
    residuals, entries = Residuals(), draws.shape[1]
    for replica, draw in enumerate(draws):
        seen = Observation(draw[None], np.zeros((1, 1)), Identity(entries), np.ones((1, 1)))
        residuals.add(seen, np.zeros((1, entries)), replica, 0)
    excess = np.mean(draws**4) / np.mean(draws**2) ** 2 - 3
    # The difference of two draws has half of their excess kurtosis.
    gaussian = abs(excess) < KURTOSIS / 2 + SIGMAS * math.sqrt(24 / draws.size)
    return residuals.fault() or (None if gaussian else "Its noise is not Gaussian, as is assumed.")
