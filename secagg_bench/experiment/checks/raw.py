"""Judge a plug-in that is not on the wire, as far as its raw view allows.

Replays use the cell's clients, weights, dropouts and colluders, on pairs of cohorts with one sum.
They read each number, and pairs that share a mask, at the real length up to 2 million entries a
round; all linear relations, real or modular, on 2 entries; and masks that come back or go missing,
over 300 rounds of 5 clients. Coins from `round.rng` that stand in the view count as known. A
reading accuses only if it then tells the cohorts apart in 32 fresh rounds without a mistake.

The result is unsure if the server's view has no room for the uploads; if undeclared masks are
narrow, or their modulus is no power of two and no prime that the scheme's class or file names; or
if colluders' coins cut the graph and the view does not hold them.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.seeds import derive_rng
from secagg_bench.experiment.checks.box import PUBLIC, Box, Coin, Secrets, numbers_of
from secagg_bench.experiment.checks.contrast import WIRE, Contrast, is_derived
from secagg_bench.scoring.same_sum import swap_advantage
from secagg_bench.transcripts.base import Insider
from secagg_bench.transcripts.waveforms import Waveforms
from secagg_bench.wire.findings import (
    Finding,
    Status,
    circumstances,
    doubt,
    name_coalition,
    numbered,
    sentence,
)
from secagg_bench.wire.judge import Threat, concluded
from secagg_bench.wire.placement import placements
from secagg_bench.wire.wire import Turnout

MOST_ENTRIES = 2_000_000  # in all the updates of a replay
MOST_COINS, MOST_PLACEMENTS = 1000, 4
FEW_CLIENTS, SLOW_ROUNDS = 5, 12  # in the long run
WINDOWS = 3  # of the long run that are examined
WHOLE = "that it holds nothing but its raw view"
OWN_NOISE = "that colluders know of the shared noise only what is declared"

Groups = list[frozenset[int]]


def judge_raw(box: Box, threat: Threat) -> Finding:
    """`box` is the cell's first round."""
    said = (
        f"In replays, no test tells cohorts with one sum apart in what {_who(box, threat)} hears."
    )
    return concluded(_findings(box, threat), said)


def _who(box: Box, threat: Threat) -> str:
    return name_coalition(threat.coalition.with_clients(box.access.colluders))


def _findings(box: Box, threat: Threat) -> Iterator[Finding]:
    yield Finding(Status.HOLDS, assumptions=(WHOLE,))
    _, clients, dimension = box.shape
    if (most := MOST_ENTRIES // clients) < dimension:
        box = box.cut(clients, most)
        yield Finding(Status.HOLDS, assumptions=(f"that {most:,} entries stand for all",))
    calm = box.over(Turnout(0))
    yield from _withheld(replace(calm, access=Insider()))
    scenes = {one.rounds: one for one in (box, calm)}
    if threat.dropouts and (len(scenes) == 1 or box.play()[0].mean is None):
        first = min(set(range(clients)) - box.access.colluders)
        one = box.over(threat.turnout(0, frozenset([first])))
        scenes[one.rounds] = one
    for scene in sorted(scenes.values(), key=lambda one: one is not calm):
        yield from _examine(scene, threat, combine=False)
        if scene is calm or not box.scheme.slow:
            yield from _examine(scene.shortest(), threat, combine=True)
    if box.access.colluders or threat.dropouts:
        yield from _placed(calm, threat)
    yield from _across_rounds(calm, threat)


def _examine(box: Box, threat: Threat, combine: bool) -> Iterator[Finding]:
    yield from Contrast(box, _who(box, threat)).findings(combine)


def _withheld(box: Box) -> Iterator[Finding]:
    """The server's view must have room for the uploads, or else it is only a declaration."""
    (played,) = box.play()
    seen = played.view.linear()
    if is_derived(played):
        return
    one = numbers_of([played])
    swapped = np.roll(box.round.updates, 1, axis=0)
    other = numbers_of(box.play(swapped, Secrets(box.seed, 1, lambda coin: True)))
    count = int(np.sum(one != other)) if len(one) == len(other) else len(one)
    rows = box.shape[2] if isinstance(seen, str) else seen.compression.rows
    senders = np.count_nonzero(box.round.weights[list(played.contributors)])
    if count < 0.75 * senders * rows:
        yield doubt(
            box,
            f"the server's raw view has {len(one):,} numbers, which cannot be what {senders} "
            "clients sent, so its privacy is only declared. Give the view all that it receives, "
            f"{WIRE}",
        )


def _placed(box: Box, threat: Threat) -> Iterator[Finding]:
    """Colluders and dropouts where they cut the graph of shared coins, and elsewhere."""
    short, colluders, clients = box.shortest(), box.access.colluders, box.shape[1]
    groups = _groups(replace(short, access=Insider()))
    moving = len(colluders) * threat.movable
    dropouts = max(min(threat.dropouts, clients - len(colluders) - 2), 0)
    for count in sorted({0, dropouts}):
        found = placements(groups or [], clients, moving, count) if moving or count else []
        for chosen, absent in found[:MOST_PLACEMENTS]:
            placed = box.among(chosen or colluders)
            placed = placed.over(threat.turnout(0, absent - placed.access.colluders))
            yield from _declared(placed, threat)
            if not box.scheme.slow:
                yield from _examine(placed.shortest(), threat, combine=True)
        if colluders and not count:
            yield from _untold(short, groups, [chosen for chosen, _ in found] or [colluders])


def _declared(box: Box, threat: Threat) -> Iterator[Finding]:
    (played,), weights = box.play(), box.round.weights
    honest = (one for one in played.contributors if one not in box.access.colluders)
    sent = {one: played.sent[one] for one in honest if weights[one]}
    seen = played.view.linear()
    if not isinstance(seen, str) and swap_advantage(seen, weights, sent):
        who = _who(box, threat)
        why = f"{circumstances(box)}{who} learns more than the sum, by the view's own equations"
        yield Finding(Status.LEAKS, sentence(why))


def _groups(box: Box) -> Groups | None:
    """For each coin, the clients whose uploads it moves; None if that takes too long to find."""
    first = box.secrets(0)

    def uploads(updates: Floats | None = None, secrets: Secrets | None = None) -> Floats:
        played = box.play(updates, secrets)
        if isinstance(air := played[0].transcript, Waveforms):
            return air.transmission.symbols.ravel()
        return numbers_of(played)

    base, clients = uploads(secrets=first), box.shape[1]
    coins = [coin for coin in first.drawn if coin.purpose not in PUBLIC]
    if box.scheme.slow or len(coins) > MOST_COINS:
        return None
    others = box.usual * derive_rng(box.seed, "uploads").uniform(-1, 1, box.shape[1:])
    mixed = (np.where(row[:, None], others, box.round.updates) for row in np.eye(clients) > 0)
    moved = np.array([uploads(one) != base for one in mixed])
    own = moved & (moved.sum(axis=0) == 1)

    def group(coin: Coin) -> frozenset[int]:
        changed = uploads(secrets=Secrets(box.seed, 1, coin.__eq__)) != base
        return frozenset(np.flatnonzero(own[:, changed].any(axis=1)).tolist())

    # A stream from which nothing was drawn but what is noted would only cost a replay.
    noted = {coin[:2] for coin in coins if coin.draw >= 0}
    wanted = (coin for coin in coins if coin.draw >= 0 or coin[:2] not in noted)
    return [one for one in map(group, wanted) if len(one) > 1]


def _untold(box: Box, groups: Groups | None, choices: Groups) -> Iterator[Finding]:
    """If colluders add nothing to the view, they may yet hold the coins of their own uploads."""
    (played,), everyone = box.play(), frozenset(range(box.shape[1]))
    if is_derived(played):
        yield Finding(Status.HOLDS, assumptions=(OWN_NOISE,))
        if groups is None or everyone in groups:
            return
    elif len(numbers_of([played])) > len(numbers_of(box.among(frozenset()).play())):
        return
    fix = f"Put their masks or seeds in the view of an sb.Insider, {WIRE}"
    if groups is None:
        yield doubt(box, f"the view holds none of the colluders' secrets. {fix}")
        return
    for colluders in choices:
        honest = everyone - colluders
        before = [one & honest for one in _components(everyone, groups)]
        after = _components(honest, [one for one in groups if one <= honest])
        if cut := [one for one in after if one not in before]:
            smallest = min(cut, key=len)
            yield doubt(
                box,
                f"the masks of {numbered('client', smallest)} cancel but for coins that "
                f"the uploads of {numbered('colluder', colluders)} also use, and the view does not "
                f"say what colluders know. {fix}",
            )
            return


def _components(clients: frozenset[int], groups: Groups) -> list[set[int]]:
    from scipy.cluster.hierarchy import DisjointSet

    parts = DisjointSet(sorted(clients))
    for one, other in itertools.chain.from_iterable(map(itertools.pairwise, groups)):
        parts.merge(one, other)
    return list(parts.subsets())


def _across_rounds(box: Box, threat: Threat) -> Iterator[Finding]:
    """A long run points to rounds with fewer masks than the first, or with an earlier one's."""
    count = SLOW_ROUNDS if box.scheme.slow else threat.rounds
    short = box.among(frozenset()).shortest(FEW_CLIENTS)
    run = short.over(*map(Turnout, range(count)))
    plays = (run.play(None, Secrets(box.seed, salt, lambda coin: True)) for salt in (0, 1))
    windows, first_use, masked = list[tuple[int, int]](), dict[float, int](), []
    for index, views in enumerate(zip(*plays, strict=True)):
        one, other = (numbers_of([view]).astype(float) for view in views)
        moves = np.abs(one - other) if len(one) == len(other) else np.zeros(0)
        masked.append(np.count_nonzero(moves) / max(len(one), 1))
        if masked[-1] < 0.9 * masked[0]:
            windows.append((index, index))
        telling = moves[(moves > 2**12) | (moves != np.round(moves))]
        if earlier := [first_use[key] for key in telling.tolist() if key in first_use]:
            windows.append((earlier[0], index))
        first_use |= dict.fromkeys(telling.tolist(), index)
    for window in [*dict.fromkeys(windows)][:WINDOWS]:
        rounds = map(Turnout, sorted({*window}))
        yield from _examine(short.over(*rounds), threat, combine=False)
    if not box.scheme.slow:
        yield from _examine(short.over(Turnout(0), Turnout(1)), threat, combine=True)
