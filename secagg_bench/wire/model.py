"""What a coalition can compute from one round, as equations that the attacks can use.

The judge proves that the coalition can compute a combination of inputs; its value is then taken
from the round, which spares every protocol a decoder of its own.
"""

import contextlib
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from secagg_bench.base.arrays import Flags, Integers
from secagg_bench.base.memo import remembered
from secagg_bench.wire.coins import SERVER
from secagg_bench.wire.combinations import SMALL, Learnt, smallest
from secagg_bench.wire.examine import examine, linear_span
from secagg_bench.wire.findings import Status
from secagg_bench.wire.judge import shortest
from secagg_bench.wire.replays import Irregular, Replays
from secagg_bench.wire.ring import Ring, Signed, Words
from secagg_bench.wire.scene import Coalition, Scene, outline
from secagg_bench.wire.span import Span, Unsettled
from secagg_bench.wire.survey import CONFIRMING, Survey
from secagg_bench.wire.wire import Record

_SCREENED: dict[Hashable, tuple[bool, bool]] = {}


@dataclass
class Computable:
    rows: list[Integers] = field(default_factory=list)  # each (clients,) factors on whole inputs
    # The clients whose inputs it can read at some entries only, with those entries.
    parts: list[tuple[list[int], Integers]] = field(default_factory=list)
    summed: bool = False  # whether the last row is the sum that it is allowed


def computable(scene: Scene, record: Record, coalition: Coalition, search: bool) -> Computable:
    """`record` is the last round of `scene`. Without `search`, no leak is looked for."""
    found, setting = Computable(), scene.setting
    weights = np.array(setting.weights)
    ones = np.isin(np.arange(scene.clients), record.contributors(scene.clients)) & (weights > 0)
    ones[list(coalition.clients)] = False
    suspect, shows_sum = False, False
    if search:
        key = setting.protocol, setting.weights, scene.shape, coalition, outline(record)
        suspect, shows_sum = remembered(_SCREENED, key, lambda: _screen(scene, coalition), most=64)
    if suspect:
        with contextlib.suppress(Irregular, Unsettled):  # the judge reports both
            _search(Replays(scene, coalition), found)
    rows = [*found.rows, ones.astype(int)]
    has_sum = shows_sum or (SERVER in coalition.members and record.total is not None)
    if has_sum and np.linalg.matrix_rank(rows) == len(rows):
        found.rows, found.summed = rows, True
    return found


def _screen(scene: Scene, coalition: Coalition) -> tuple[bool, bool]:
    """Whether anything may leak, and whether the messages show the sum."""
    with contextlib.suppress(Irregular, Unsettled):
        short = shortest(scene)
        survey = Survey(Replays(scene, coalition))
        survey.vary_gently()
        suspect = examine(short, coalition, probes=1, quick=True).status is Status.LEAKS
        return suspect or bool(survey.suspects()), _shows_sum(Replays(short, coalition))
    return False, False


def _shows_sum(replays: Replays) -> bool:
    summed = replays.honest(replays.records[-1])[0]
    if not summed or SERVER in replays.coalition.members:
        return False
    span = _span(replays)
    change = np.zeros(replays.scene.shape, np.int64)
    change[-1, summed[0], min(span.entries)] = replays.scene.setting.weights[summed[0]]
    span.add_inputs([replays.moved(change)])
    found = span.leaks()
    return found is not None and not found[1]


def _span(replays: Replays) -> Span:
    survey = Survey(replays)
    survey.vary_gently()
    survey.vary_widely()
    return linear_span(survey)


def _search(replays: Replays, found: Computable) -> None:
    span, scene = _span(replays), replays.scene
    if (leaks := span.leaks()) is not None and not leaks[1]:
        places, rows = Learnt.of(span, leaks[0]).whole(scene.rounds[-1].index)
        for row in rows:
            factors = np.zeros(scene.clients, np.uint64)
            factors[places[:, 1]] = row
            if (usable := _usable(replays.ring, factors, scene.inputs)) is not None:
                found.rows.append(usable)
    whole = {int(row.argmax()) for row in found.rows if np.count_nonzero(row) == 1}
    groups = defaultdict(list)
    if len(whole) < len(replays.honest(replays.records[-1])[0]):
        bare = _bare_inputs(replays)
        for client in sorted({*np.flatnonzero(bare.any(axis=1)).tolist()} - whole):
            groups[bare[client].tobytes()].append(client)
        found.parts = [(own, np.flatnonzero(bare[own[0]])) for own in groups.values()]


def _usable(ring: Ring, row: Words, inputs: Signed) -> Integers | None:
    """The row in small whole numbers, if its product with the inputs does not wrap."""
    factors, modulus = smallest(ring, row)
    fits = 2 * np.abs(factors @ inputs.astype(float)).max() < modulus
    return factors if fits and np.abs(factors).max() <= SMALL else None


def _bare_inputs(replays: Replays) -> Flags:
    """(clients, d) the inputs that some number of the view follows exactly, whatever the coins."""
    scene, ring = replays.scene, replays.ring
    summed, rejected = replays.honest(replays.records[-1])
    honest, top = summed + rejected, scene.setting.top
    bare = np.ones(len(replays.view), bool)
    for _ in range(1 + CONFIRMING // ring.bits):
        bare &= replays.moved(redraw=True) == 0
    # Each input gets random steps as a signature, which is then looked for in the view.
    of_inputs, of_view = np.zeros((len(honest), scene.dimension), np.uint64), replays.view * 0
    for _ in range(1 + 64 // top.bit_length()):
        change = np.zeros(scene.shape, np.int64)
        change[-1, honest] = replays.rng.integers(1, top + 1, of_inputs.shape)
        of_inputs = of_inputs * np.uint64(2 * top + 1) + ring.of(change[-1, honest])
        of_view = of_view * np.uint64(2 * top + 1) + replays.moved(change)
    found = np.zeros(scene.inputs.shape, bool)
    found[honest] = np.isin(of_inputs, of_view[bare])
    return found
