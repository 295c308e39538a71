"""Judge one coalition's view of one scene."""

import contextlib
from collections.abc import Collection, Iterator

import numpy as np

from secagg_bench.base.arrays import Flags
from secagg_bench.wire.coins import Seed
from secagg_bench.wire.combinations import Learnt
from secagg_bench.wire.findings import Finding, Status, doubt, leak, name_numbers, worst
from secagg_bench.wire.replays import Irregular, Replays
from secagg_bench.wire.scene import Coalition, Scene
from secagg_bench.wire.span import Combinations, Span, Unsettled
from secagg_bench.wire.survey import Survey, is_narrow

SHORT = 16  # up to this length, every entry is tested
PROBES = 3  # of a longer vector: a random entry, the first and the last
NARROW_DRAWS = 64
REJECTIONS = "that it may know who is rejected"
NOT_LINEAR = "is not linear in inputs and uniform words, and does not follow from what is"
ASSUME = "Send a proof or a ciphertext with assumed='why it hides'"
DRAW_WORDS = "Draw masks with wire.coins(...).integers(modulus), and only add and scale them"


def examine(
    scene: Scene,
    coalition: Coalition,
    known: Collection[Seed] = (),
    probes: int = PROBES,
    quick: bool = False,
) -> Finding:
    """`known` coins count as no secret. A `quick` look does not name the leak."""
    try:
        return worst(_findings(Replays(scene, coalition, known), probes, quick))
    except Irregular:
        why = "secret coins or small changes of the inputs decide which messages are sent"
        return doubt(scene, f"{why}, so their numbers cannot be compared")
    except Unsettled:
        return doubt(scene, "too many entries share their coins to test what they hide")


def _entries(replays: Replays, probes: int) -> list[int] | None:
    """Those at which the test begins; None for all."""
    dimension = replays.scene.dimension
    if dimension <= SHORT and probes == PROBES:
        return None
    return [int(replays.rng.integers(dimension)), 0, dimension - 1][:probes]


def _assumed(replays: Replays, not_linear: Flags) -> Flags:
    """Those of the messages that were sent with `assumed` and do need it."""
    needy = np.zeros(len(replays.messages), bool)
    needy[replays.message_of(np.flatnonzero(not_linear))] = True
    return replays.spread(needy & np.array([bool(one.assumed) for one in replays.messages], bool))


def _findings(replays: Replays, probes: int, quick: bool) -> Iterator[Finding]:
    honest = map(replays.honest, replays.records)
    if not any(len(summed) > 1 or rejected for summed, rejected in honest):
        return  # the sum itself is one client's
    survey = Survey(replays)
    survey.vary_gently()
    survey.vary_widely()
    if not (survey.pairs or survey.reshaped):
        raise Irregular
    plain = None
    if not quick or survey.reshaped or survey.suspects():
        plain = next(survey.leaks(), None)
    if plain is None:
        yield from _algebra(survey, probes, named=not quick)
    else:
        yield leak(replays, _explained(survey, plain, named=not (quick or survey.reshaped)))
    if survey.rejections or any(record.rejected for record in replays.records):
        yield Finding(Status.HOLDS, assumptions=(REJECTIONS,))


def _explained(survey: Survey, fault: str, named: bool) -> str:
    """Elimination names the combination that leaks, if there is one."""
    what = ""
    with contextlib.suppress(Irregular, Unsettled):
        span = linear_span(survey) if named else None
        if span and (found := span.leaks()) and not found[1]:
            what = Learnt.of(span, found[0]).describe()
    return f"{what or 'more than the sum'}: {fault}"


def linear_span(survey: Survey) -> Span:
    """Of the numbers that are linear in coins and inputs."""
    replays, tangled = survey.replays, survey.tangled() | survey.curved
    return Span(replays, ~tangled & ~_assumed(replays, tangled), _entries(replays, PROBES))


def _algebra(survey: Survey, probes: int, named: bool) -> Iterator[Finding]:
    replays, ring, scene = survey.replays, survey.ring, survey.replays.scene
    tangled = survey.tangled()
    assumed = _assumed(replays, tangled | survey.curved)
    if (others := tangled & ~assumed).any():
        replays.give_away_idle(~tangled & ~assumed)
    span = Span(replays, ~tangled & ~assumed, _entries(replays, probes))
    tested = np.ones(len(tangled), bool)
    if span.whole:
        span.add_inputs(ring.subtract(ring.of(p.after), ring.of(p.before)) for p in survey.pairs)
    else:
        tested = span.cover(survey.shifted & ~survey.curved)
    if (found := span.leaks()) is not None:
        leaks, narrow = found
        named &= not survey.curved[leaks.numbers[leaks.factors.any(axis=0)]].any()
        yield _narrow(span, leaks) if narrow else leak(replays, _name(span, leaks, named))
    unsure = survey.curved & ~tangled & ~assumed
    if others.any() and not unsure.any():
        moves = survey.shifted | (replays.moved(shift=replays.noise()) != 0)
        unsure = others & (~span.determines(others) | moves & ~tested)
    if unsure.any():
        where = name_numbers(replays, np.flatnonzero(unsure))
        yield doubt(scene, f"what is in {where} {NOT_LINEAR}. {DRAW_WORDS}. {ASSUME}")
    quoted = (replays.messages[at].assumed for at in replays.message_of(np.flatnonzero(assumed)))
    yield Finding(Status.HOLDS, assumptions=tuple(f'"{one}"' for one in dict.fromkeys(quoted)))


def _source(span: Span, leaks: Combinations) -> str:
    return name_numbers(span.replays, leaks.numbers[leaks.factors[0] != 0])


def _name(span: Span, leaks: Combinations, named: bool) -> str:
    what = ""
    if named:
        with contextlib.suppress(Irregular):
            what = Learnt.of(span, leaks).describe()
    return f"{what or 'more than the sum'}, from {_source(span, leaks)}"


def _narrow(span: Span, leaks: Combinations) -> Finding:
    """Only coins that are no uniform words cover this combination."""
    replays = span.replays
    draws = np.concatenate(
        [span.apply(leaks, replays.moved(redraw=True)) for _ in range(NARROW_DRAWS)]
    )
    differences = span.ring.subtract(draws[:, None], draws)[np.triu_indices(len(draws), 1)]
    angles = 2 * np.pi * (span.ring.signed(differences) / span.ring.modulus)
    if np.cos(angles).mean() > 0.3 or is_narrow(span.ring, draws):
        what = _name(span, leaks, named=True)
        return leak(replays, f"{what}, but for noise: its masks are not uniform modulo the modulus")
    why = f"only coins that are not uniform words cover {_source(span, leaks)}. {DRAW_WORDS}"
    return doubt(replays.scene, why)
