"""Do hundreds of rounds give away more than each does alone?

One long run on a short vector points to the rounds that deserve a full examination.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from secagg_bench.wire.coins import Seed
from secagg_bench.wire.examine import examine
from secagg_bench.wire.fairness import fair_play
from secagg_bench.wire.findings import Finding, Status, doubt, numbered
from secagg_bench.wire.replays import Irregular, Replays
from secagg_bench.wire.scene import Coalition, Scene, outline
from secagg_bench.wire.survey import Survey
from secagg_bench.wire.wire import Tampering

TOGETHER = 3  # rounds that are examined at once
UNUSUAL = 3  # rounds of another outline than the first that are examined
FRESH = "Give lasting coins a new label in each round"


def across_rounds(run: Scene, coalition: Coalition) -> Iterator[Finding]:
    """`run` has the rounds 0, 1, 2 and so on."""
    replays = Replays(run, coalition)
    stateful = any(record.stateful for record in replays.records)

    def window(indices: Sequence[int]) -> Scene:
        chosen = range(max(indices) + 1) if stateful else sorted(set(indices))
        return run.over(*(run.rounds[index] for index in chosen))

    reused = _reused(replays)
    windows = [*map(window, _suspects(replays))]
    later = [run.rounds[index] for index in _unusual(replays)]
    if stateful:  # the rounds in between take too long, so they are skipped if they can be
        jumps = (run.over(run.rounds[0], one) for one in later if one.index >= TOGETHER)
        windows += [window(range(TOGETHER)), *filter(_plays, jumps)]
    else:
        windows += map(run.over, later)
    for scene in windows:
        yield examine(scene, coalition, probes=1)
        yield fair_play(scene)
    if reused:
        indices = min(reused.values(), key=max)[:TOGETHER]
        yield examine(window(indices), coalition, probes=1)
        # A round that hides its inputs without them needs no limit on how often they are used.
        without = examine(window(indices), coalition, reused, probes=1, quick=True)
        if without.status is not Status.HOLDS:
            why = f"{numbered('round', indices)} rest on the same lasting coins. {FRESH}"
            yield doubt(None, why)
    if stateful and _carries_coins(replays):
        why = "the last rounds still rest on coins that the first ones kept in wire.state"
        yield doubt(None, f"{why}. Use lasting coins, with a new label in each round")


def _plays(scene: Scene) -> bool:
    try:
        return scene.play()[-1].total is not None
    except Exception:  # noqa: BLE001  a protocol may miss its state in any way
        return False


def _suspects(replays: Replays) -> Iterator[list[int]]:
    """Rounds with a number that seems bare, or with two that seem to share a mask."""
    survey = Survey(replays)
    survey.vary_gently()
    if survey.reshaped:
        raise Irregular
    for numbers in survey.suspects():
        indices = [replays.messages[at].round for at in replays.message_of(numbers)]
        yield indices + _openings(replays)[:1]


def _openings(replays: Replays) -> list[int]:
    """The rounds in which the coalition is handed coins that serve in other rounds."""
    users = defaultdict(set)
    for record in replays.records:
        for seed in record.draws:
            users[seed].add(record.turnout.index)
            users[seed.key].add(record.turnout.index)
    return [one.round for one in replays.messages if one.seed and users[one.seed] - {one.round}]


def _reused(replays: Replays) -> dict[Seed, list[int]]:
    """The coins that serve in several rounds, or in one and are handed over in another."""
    used, told = defaultdict(list), defaultdict(list)
    for one in replays.messages:
        told[one.seed].append(one.round)
    for record in replays.records:
        for seed in record.draws:
            if not replays.coalition.knows(seed, set()):
                used[seed].append(record.turnout.index)
    found = {
        seed: list(dict.fromkeys([*told[seed][:1], *told[seed.key][:1], *indices]))
        for seed, indices in used.items()
        if seed.round is None
    }
    return {seed: indices for seed, indices in found.items() if len(indices) > 1}


def _unusual(replays: Replays) -> list[int]:
    """The last rounds, and those of the rarest outlines without dropouts."""
    by_outline = defaultdict(list)
    for record in replays.records:
        if not (record.turnout.absent or record.turnout.leaving):
            by_outline[outline(record)].append(record.turnout.index)
    rare = sorted((own for own in by_outline.values() if own[0]), key=len)
    return [own[0] for own in rare[:UNUSUAL]] + [len(replays.records) - at for at in (2, 1)]


def _carries_coins(replays: Replays) -> bool:
    early = {seed for record in replays.records[:TOGETHER] for seed in record.draws}
    early &= replays.secrets.keys()
    again = replays.scene.play(tampering=Tampering(early.__contains__))
    before, after = (replays.coalition.heard(one[-1:]) for one in (replays.records, again))
    return len(before) != len(after) or not all(
        np.array_equal(one.values, other.values) or one.assumed
        for one, other in zip(before, after, strict=True)
    )
