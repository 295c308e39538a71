"""What the judge concludes, and the words for it."""

import enum
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from secagg_bench.base.errors import BenchError, describe
from secagg_bench.wire.coins import SERVER, Party
from secagg_bench.wire.replays import Replays
from secagg_bench.wire.scene import Coalition, Scene
from secagg_bench.wire.wire import Message, Turnout

MOST_LISTED = 6


class Rounds(Protocol):
    @property
    def rounds(self) -> Sequence[Turnout]: ...


class Status(enum.StrEnum):
    LEAKS = "leaks"
    UNSURE = "unsure"
    HOLDS = "holds"


@dataclass(frozen=True)
class Finding:
    status: Status
    reason: str = ""
    assumptions: tuple[str, ...] = ()


def worst(findings: Iterable[Finding]) -> Finding:
    """The first leak, at which it stops; else the first doubt; else all that was assumed."""
    doubt = None
    assumptions: dict[str, None] = {}
    for finding in findings:
        if finding.status is Status.LEAKS:
            return finding
        if finding.status is Status.UNSURE:
            doubt = doubt or finding
        assumptions |= dict.fromkeys(finding.assumptions)
    return doubt or Finding(Status.HOLDS, "", tuple(assumptions))


def leak(replays: Replays, learns: str) -> Finding:
    who = name_coalition(replays.coalition)
    return Finding(Status.LEAKS, sentence(f"{circumstances(replays.scene)}{who} learns {learns}"))


def doubt(scene: Rounds | None, why: str) -> Finding:
    return Finding(Status.UNSURE, sentence(f"{circumstances(scene)}{why}"))


def words_of(error: Exception) -> str:
    return str(error) if isinstance(error, BenchError) else describe(error)


def sentence(text: str) -> str:
    return text[0].upper() + text[1:] + "." * (not text.endswith("."))


def circumstances(scene: Rounds | None) -> str:
    rounds = () if scene is None else scene.rounds
    several = len(rounds) > 1
    events = [
        f"{numbered('client', clients)} {'drop' if len(clients) > 1 else 'drops'} out {when}"
        + f" in round {turnout.index}" * several
        for turnout in rounds
        for clients, when in (
            (turnout.absent, "before uploading"),
            (turnout.leaving, "after uploading"),
        )
        if clients
    ]
    return f"when {listed(events[:2])}, " if events else ""


def listed(items: Sequence[str]) -> str:
    if len(items) > MOST_LISTED:
        items = [*items[: MOST_LISTED - 1], "more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def numbered(noun: str, numbers: Iterable[int]) -> str:
    """As in "clients 0 to 4 and 7"."""
    ordered, parts = sorted({int(one) for one in numbers}), []
    for _, run in itertools.groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        own = [f"{number}" for _, number in run]
        parts += [f"{own[0]} to {own[-1]}"] if len(own) > 2 else own
    plural = "entries" if noun == "entry" else f"{noun}s"
    return f"{plural if len(ordered) > 1 else noun} {listed(parts)}"


def name_party(party: Party) -> str:
    if isinstance(party, int):
        return f"client {party}"
    return "the server" if party == SERVER else f"'{party}'"


def name_coalition(coalition: Coalition) -> str:
    others = sorted(coalition.members - coalition.clients, key=lambda one: (one != SERVER, one))
    names = [name_party(one) for one in others]
    if coalition.clients:
        names.append(numbered("client", coalition.clients))
    if len(names) < 2:
        return names[0] if names else "an outsider"
    return f"{names[0]}, with {listed(names[1:])},"


def name_message(message: Message, messages: Sequence[Message], scene: Scene) -> str:
    """It is counted among those of `messages` that take the same link in its round."""
    alike = [one for one in messages if one.envelope[:3] == message.envelope[:3]]
    place = next(at for at, one in enumerate(alike, 1) if one is message)
    which = f"message {place}" if len(alike) > 1 else "the message"
    when = f" in round {message.round}" * (len(scene.rounds) > 1 or message.round > 0)
    return f"{which} from {name_party(message.sender)} to {name_party(message.receiver)}{when}"


def name_numbers(replays: Replays, numbers: Iterable[int]) -> str:
    """Where these numbers of the view were sent."""
    by_message = [
        (at, list(own)) for at, own in itertools.groupby(sorted(numbers), replays.message_of)
    ]
    parts, most = [], 2 if len(by_message) == 2 else 1
    for at, own in by_message[:most]:
        name = name_message(replays.messages[at], replays.messages, replays.scene)
        entries = numbered("entry", (one - replays.starts[at] for one in own))
        parts.append(name if len(own) == replays.sizes[at] else f"{entries} of {name}")
    if (more := len(by_message) - most) > 0:
        parts.append(f"{more} more message" + "s" * (more > 1))
    return listed(parts)
