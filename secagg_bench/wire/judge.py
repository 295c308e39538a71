"""Does a coalition's view of a protocol depend on more than the sum?

Three tests find a leak:
- Every number: inputs decide a length, even of a sealed message, or change a number or bit that no
  secret coin does; or masks are not uniform, or repeat.
- Span: no change of coins makes up for a change of inputs. It is tested at every entry of a vector
  of 16, and at the real size at the first, the last and a random entry, and at each kind of number.
- Rounds: in 300 short ones, masks come back, or a key opens other rounds.

Two leave it unsure:
- Fair play: a party uses an input, coins or a message that it lacks, or other randomness; or the
  result is not the sum.
- Linearity: a number is not linear in inputs and uniform words, does not follow from those that
  are, and is not `assumed`.

Colluders and dropouts are tried on clients that cut the graph of shared coins and messages, on each
client's closest peers, and at random; with at most 48 placements, on all. Leaked updates, sums of
groups and bare entries become the view's equations. A leak across entries or rounds, or through
narrow masks, sets the verdict but gives the attacks no equation.
"""

import contextlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.base.memo import remembered
from secagg_bench.wire.examine import SHORT, examine
from secagg_bench.wire.fairness import fair_play, repeatable
from secagg_bench.wire.findings import Finding, Status, doubt, name_coalition, words_of, worst
from secagg_bench.wire.placement import Placement, placements
from secagg_bench.wire.replays import Irregular
from secagg_bench.wire.rounds import across_rounds
from secagg_bench.wire.scene import Coalition, Scene, outline
from secagg_bench.wire.wire import Turnout

ROUNDS = 300
FEW = 3  # placements
DROPOUT_EVERY = 2  # rounds of the long run, if clients drop out at all

_HARMFUL: dict[Hashable, list[Placement]] = {}


@dataclass(frozen=True)
class Threat:
    """The coalition of a cell, and how far the judge may go beyond its first round."""

    coalition: Coalition
    movable: bool = True  # whether its clients may be any others, as many
    dropouts: int = 0  # the most in a round
    late: bool = False  # whether they drop out after uploading
    rounds: int = ROUNDS

    def turnout(self, index: int, dropouts: frozenset[int]) -> Turnout:
        return Turnout(index, leaving=dropouts) if self.late else Turnout(index, absent=dropouts)


def judge(scene: Scene, threat: Threat) -> Finding:
    """`scene` is the cell's first round."""
    who = name_coalition(threat.coalition)
    said = f"In replays of the protocol, what {who} hears depends on the sum alone."
    return concluded(_findings(scene, threat), said)


def concluded(findings: Iterator[Finding], holds: str) -> Finding:
    """The worst of them. If all hold, the reason is `holds` and what was assumed."""
    found = worst(_guarded(findings))
    if found.status is not Status.HOLDS:
        return found
    assumed = f" Assumed: {'; '.join(found.assumptions)}." if found.assumptions else ""
    return replace(found, reason=holds + assumed)


def most_harmful(scene: Scene, coalition: Coalition) -> Coalition:
    """As many clients, at a place where they learn more than the sum, if one is found."""
    with contextlib.suppress(Exception):  # the judge will meet it again, and report it
        for clients, _ in _harmful(scene, Threat(coalition))[-1:]:
            return coalition.with_clients(clients)
    return coalition


def shortest(scene: Scene, least: int | None = None) -> Scene:
    """On few entries: by default one for each client, so that a mask can be cut into pieces."""
    for dimension in (one for one in (least or scene.clients, 256) if one < scene.dimension):
        with contextlib.suppress(Exception):  # a protocol may refuse a length in any way
            short = scene.shortened(dimension)
            if short.over(Turnout(0)).play()[0].total is not None:
                return short
    return scene


def _guarded(findings: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except Irregular:
        yield doubt(None, "in some rounds, secrets decide which messages are sent")
    except Exception as error:  # noqa: BLE001  a protocol can raise anything
        yield doubt(None, f"a replay of the protocol failed: {words_of(error)}")


def _findings(scene: Scene, threat: Threat) -> Iterator[Finding]:
    coalition, calm = threat.coalition, scene.over(Turnout(0))
    scenes = [calm]
    if scene.rounds != calm.rounds:
        scenes.append(scene)
    if threat.dropouts and (len(scenes) == 1 or scene.play()[0].total is None):
        first = min(set(range(scene.clients)) - coalition.clients)
        scenes.append(scene.over(threat.turnout(0, frozenset([first]))))
    for one in scenes:
        if (found := repeatable(one)).status is not Status.HOLDS:
            yield found
            return
        yield fair_play(one)
        yield examine(one, coalition)
    for clients, dropouts in _harmful(scene, threat):
        placed = scene.over(threat.turnout(0, dropouts)), coalition.with_clients(clients)
        yield examine(*placed)
        yield _in_miniature(shortest(placed[0]), placed[1])
    if scene.dimension > SHORT and (short := shortest(scenes[-1], SHORT)).dimension == SHORT:
        yield _in_miniature(short, coalition)
    yield from across_rounds(_long_run(scene, threat), coalition)


def _in_miniature(short: Scene, coalition: Coalition) -> Finding:
    """A leak that the real size did not confirm is a doubt."""
    found = examine(short, coalition)
    if found.status is not Status.LEAKS:
        return found
    return Finding(Status.UNSURE, f"With only {short.dimension} entries: {found.reason}")


def _harmful(scene: Scene, threat: Threat) -> list[Placement]:
    """From trials on a short vector: the first placement in doubt, then the first that leaks."""
    short, coalition = shortest(scene), threat.coalition
    calm = short.over(Turnout(0)).play()[0]
    groups = [seed.parties for seed in calm.draws] + [frozenset(one[:2]) for one in calm.messages]
    colluders = len(coalition.clients)
    moving = colluders if threat.movable else 0
    dropouts = max(min(threat.dropouts, scene.clients - colluders - 2), 0)

    def search() -> list[Placement]:
        found: list[Placement] = []
        for count in sorted({0, min(dropouts, 1), dropouts} - (set() if moving else {0})):
            options = placements(groups, scene.clients, moving, count)
            # A single dropout is tried beside the most, in case those abort the round.
            for chosen, absent in options[:FEW] if 0 < count < dropouts else options:
                clients = chosen or coalition.clients
                tried = short.over(threat.turnout(0, absent - clients))
                status = examine(tried, coalition.with_clients(clients), (), 1, quick=True).status
                if status is Status.LEAKS:
                    return [*found, (clients, absent - clients)]
                if status is Status.UNSURE and not found:
                    found.append((clients, absent - clients))
        return found

    anyone = coalition.with_clients(range(moving)) if moving else coalition
    asked = replace(threat, coalition=anyone, rounds=0)
    key = scene.setting.protocol, scene.setting.weights, outline(calm), asked
    return remembered(_HARMFUL, key, search, most=16)


def _long_run(scene: Scene, threat: Threat) -> Scene:
    rng = np.random.default_rng(scene.setting.seed)
    honest = sorted(set(range(scene.clients)) - threat.coalition.clients)
    rounds = [Turnout(index) for index in range(threat.rounds)]
    for index in range(1, threat.rounds if threat.dropouts else 0, DROPOUT_EVERY):
        absent = rng.permutation(honest)[1:][: rng.integers(threat.dropouts) + 1]
        rounds[index] = threat.turnout(index, frozenset(absent.tolist()))
    return shortest(scene).over(*rounds)
