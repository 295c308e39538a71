"""Are these parameters of Flower's SecAgg+ sound? It needs no flwr."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from typing import Any

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_count, check_number
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import configure, whole
from secagg_bench.base.updates import check_weights
from secagg_bench.flower.ring import Ring, cheapest
from secagg_bench.flower.settings import COPIES, Losses, Settings, are_copies
from secagg_bench.protocol.graph import share_of
from secagg_bench.workloads.base import Cohort, Workload
from secagg_bench.workloads.file import ArrayWorkload, FileWorkload

MOST_CLIENTS = 10**7
LIKELY = 0.01  # above this a bound is loose, and the chance is also simulated
NOTICES = (
    "A server that lies can expose any client, whatever the parameters. That is outside the "
    "semi-honest threat model that Flower assumes.",
    "Flower 1.42 halts if any client drops out before it has shared its keys. The chances above "
    "are for later dropouts.",
    "Flower 1.42's masks have seeds of 32 bits, so a search can expose a client with only one or "
    "two honest neighbours left. More shares than the cheapest make that rarer.",
)


@dataclass(frozen=True)
class ParameterCheck:
    """What `check_parameters` found. `str` gives it in words."""

    failure: float  # at least the chance that a round fails
    exposure: float  # at least the chance that it exposes a client, or its graph splits
    can_wrap: bool
    step: float  # of the rounding, for a client with max_weight samples
    clipped: float | None  # the share of the updates' entries
    rounded_away: float | None  # the share whose change is not zero, and under a step
    cheapest: Mapping[str, float] | None  # sound arguments for SecAggPlusWorkflow, if there are any
    faults: Sequence[str]
    notices: Sequence[str]
    findings: Sequence[str]

    @property
    def sound(self) -> bool:
        return not self.faults

    def __str__(self) -> str:
        verdict = " ".join(["UNSOUND.", *self.faults])
        if self.sound:
            verdict = "Sound at these limits, against a semi-honest server."
        advice = ["No parameters are sound: fewer than two honest clients would be left."]
        if self.cheapest is not None:
            arguments = ", ".join(f"{name}={value!r}" for name, value in self.cheapest.items())
            advice = ["The cheapest sound parameters:", f"  SecAggPlusWorkflow({arguments})"]
        notices = [f"Notice: {one}" for one in self.notices]
        return "\n".join([*self.findings, "", *notices, "", verdict, *advice])


def check_parameters(
    clients: int | None = None,
    dropout: float = 0.05,
    corrupt: float = 0.05,
    *,
    num_shares: float = Settings.num_shares,
    reconstruction_threshold: float = Settings.reconstruction_threshold,
    max_weight: float = Settings.max_weight,
    clipping_range: float = Settings.clipping_range,
    quantization_range: int = Settings.quantization_range,
    modulus_range: int = Settings.modulus_range,
    max_failure: float = 1e-3,
    max_exposure: float = 1e-9,
    updates: Any = None,
    weights: Any = None,
) -> ParameterCheck:
    """Judge Flower's parameters for `clients` a round, of whom these fractions drop or collude.

    `updates` are as for `evaluate`, or a path, or a `FileWorkload`, and `weights` their sample
    counts. They give `clients` if that is left out.
    """
    options = {
        "num_shares": num_shares,
        "reconstruction_threshold": reconstruction_threshold,
        "max_weight": max_weight,
        "clipping_range": clipping_range,
        "quantization_range": quantization_range,
        "modulus_range": modulus_range,
    }
    settings = configure(Settings, options, "Flower's parameters")
    limits = {"max_failure": max_failure, "max_exposure": max_exposure}
    for name, value in ({"dropout": dropout, "corrupt": corrupt} | limits).items():
        check_number(f"{name}, a fraction,", value, at_least=0, below=1)
    workload = _workload(updates, weights)
    cohort = None if workload is None else workload.draw(0)
    if clients is None and cohort is None:
        raise InputError("Give clients, the number in a round, as in clients=100.")
    clients = cohort.clients if clients is None and cohort else whole(clients)
    check_count("clients", clients, at_least=2, at_most=MOST_CLIENTS)
    clients = int(clients)
    counts = cohort.weights if cohort else None
    if cohort is None and weights is not None:
        counts = check_weights(weights, clients)

    ring = Ring(settings.graph(clients), share_of(clients, corrupt), share_of(clients, dropout))
    if ring.honest < 0:
        raise InputError("dropout and corrupt add up to more than all the clients. Lower one.")
    failure, exposure, wrap = ring.failure(), ring.exposure(), _wrap(settings, clients, counts)
    faults = [ring.graph.fault] if ring.graph.fault else []
    if failure > max_failure and not faults:
        faults.append("Rounds fail too often.")
    if exposure > max_exposure:
        faults.append("Clients are exposed too often.")
    if wrap:
        faults.append("The sum can wrap.")

    findings = [*(workload.reading() if workload else ()), *_chances(ring, **limits)]
    findings += [f"The sum can wrap: {wrap}" if wrap else "The sum cannot wrap."]
    findings += [_precision(settings, counts)]
    notices = [*_misreadings(ring, options, dropout, corrupt), *_weighting(settings, counts)]
    clipped = blurred = None
    if cohort is not None:
        losses, entries = _losses(settings, cohort, integers=False)
        clipped, blurred = losses.clipped / entries, losses.blurred / entries
        findings += _damage(losses, entries, counts is not None)
        if cohort.clients > 1 and are_copies(cohort.updates(range(cohort.clients))):
            notices.append(COPIES)
        if cohort.integers is not None and _losses(settings, cohort, integers=True)[0].clipped:
            notices.append("Integer buffers, such as BatchNorm's counter, would be clipped too.")
    return ParameterCheck(
        failure=failure,
        exposure=exposure,
        can_wrap=wrap is not None,
        step=settings.step,
        clipped=clipped,
        rounded_away=blurred,
        cheapest=_cheapest(settings, ring, counts, **limits),
        faults=faults,
        notices=[*notices, *NOTICES],
        findings=findings,
    )


def _workload(updates: Any, weights: Any) -> Workload | None:
    if isinstance(updates, str | os.PathLike):
        return FileWorkload(os.fspath(updates), counts=weights)
    if isinstance(updates, Workload) and weights is not None:
        raise InputError("Give the sample counts of files as workload.counts, not as weights.")
    if updates is None or isinstance(updates, Workload):
        return updates
    return ArrayWorkload(updates, weights)


def _chances(ring: Ring, max_failure: float, max_exposure: float) -> Iterator[str]:
    graph, bounds = ring.graph, (ring.failure(), ring.exposure())
    yield (
        f"Of {graph.clients:,} clients, {ring.dropped:,} drop out and {ring.corrupt:,} are "
        f"corrupt. Each has {graph.group - 1:,} neighbours, and {graph.threshold:,} of "
        f"{graph.shares:,} shares rebuild its keys."
    )
    exact = graph.group == graph.clients or graph.fault
    simulated = ring.simulate() if max(bounds) > LIKELY and not exact else None
    events = "a round fails", "some client is exposed or the graph splits"
    for place, limit in enumerate((max_failure, max_exposure)):
        bound = bounds[place]
        chance = f"{bound:.0f}" if exact or not bound else f"at most {_rounded_up(bound):.2g}"
        if simulated and bound > LIKELY:
            proved = f", and {chance}" if bound < 1 else ""
            chance = f"about {simulated[place]:.2g} by simulation{proved}"
        yield f"Chance that {events[place]}: {chance} (limit {limit:g})."


def _rounded_up(bound: float) -> float:
    unit = 10.0 ** (math.floor(math.log10(max(bound, 1e-300))) - 1)
    return math.ceil(round(bound / unit, 6)) * unit or unit


def _wrap(settings: Settings, clients: int, counts: Floats | None) -> str | None:
    """A value at the top of the range becomes quantization_range itself, not one less."""
    top, modulus = settings.quantization_range, settings.modulus_range
    if clients * top >= modulus:
        return f"{clients:,} clients × quantization_range {top} reach modulus_range {modulus}."
    if settings.overflows:
        return "Flower rounds to int32, which cannot hold quantization_range."
    if counts is not None:
        levels = settings.levels(counts)
        if (levels.sum() if len(levels) == clients else clients * levels.max()) >= modulus:
            return "the sample counts are so far above max_weight that their sum does."
    return None


def _precision(settings: Settings, counts: Floats | None) -> str:
    def at(count: float) -> str:
        step = settings.step * settings.max_weight / count
        bits = max(math.log2(2 * settings.clipping_range / step), 0)
        return f"{step:.2g} ({bits:.0f} bits) if clients have {count:,.10g}"

    usual = 1.0 if counts is None else round(float(counts.mean()), 1) or 1.0
    return f"Precision: a step of {at(settings.max_weight)} samples each, and of {at(usual)}."


def _losses(settings: Settings, cohort: Cohort, integers: bool) -> tuple[Losses, int]:
    """Over all rounds, on the floats or on the integer buffers; and how many entries those have."""
    counts = (
        np.full(cohort.clients, settings.max_weight) if cohort.weights is None else cohort.weights
    )
    chosen = slice(None) if cohort.integers is None else cohort.integers == integers
    found, entries = [], 0
    for index in range(cohort.rounds or 1):
        changes, base = cohort.updates(range(cohort.clients), index)[:, chosen], cohort.base(index)
        found.append(settings.losses(changes, None if base is None else base[chosen], counts))
        entries += changes.size
    return Losses(*map(sum, zip(*map(astuple, found), strict=True))), entries


def _damage(losses: Losses, entries: int, counted: bool) -> Iterator[str]:
    def error(energy: float) -> str:
        if not (energy and losses.signal):
            return ""
        size = 100 * math.sqrt(energy / losses.signal)
        return f" The error is {float(f'{size:.2g}'):,g}% of the mean update's norm."

    def share(count: int) -> str:
        return f"{count:,} of {entries:,} entries ({100 * count / entries:.3g}%)"

    if not counted:
        yield "With no sample counts, each client is taken to have max_weight samples."
    yield f"Clipped: {share(losses.clipped)}.{error(losses.clipping)}"
    yield f"Rounded away: {share(losses.blurred)} change by under a step.{error(losses.rounding)}"


def _misreadings(
    ring: Ring, options: Mapping[str, float], dropout: float, corrupt: float
) -> Iterator[str]:
    """Where what was typed may not be what was meant."""
    if isinstance(shares := options["num_shares"], float) and shares > 1:
        yield f"Flower reads the float num_shares={shares} as {shares:g} times the clients."
    for name, whole_of in (("num_shares", "clients"), ("reconstruction_threshold", "shares")):
        if isinstance(options[name], int) and options[name] == 1:
            yield f"Flower reads {name}=1 as 1.0, which is all the {whole_of}."
    if isinstance(limit := options["clipping_range"], int):
        yield f"Flower's clients refuse an integer clipping_range. Write {limit}.0 in your code."
    for name, rate, count in ("dropout", dropout, ring.dropped), ("corrupt", corrupt, ring.corrupt):
        if rate and not count:
            one = _rounded_up(1 / ring.graph.clients)
            yield f"{name}={rate:g} is less than one client, so none is. One is {name}={one:.2g}."


def _weighting(settings: Settings, counts: Floats | None) -> Iterator[str]:
    if counts is None:
        yield "Sample counts above max_weight get values clipped, and can wrap the sum."
    elif counts.max() > settings.max_weight:
        yield f"A client has {counts.max():,.0f} samples, which is above max_weight."
    if counts is not None and (settings.levels(counts[counts > 0]) == 0).any():
        yield "Some clients' weights round to zero, so they would not count. Lower max_weight."


def _cheapest(
    settings: Settings, ring: Ring, counts: Floats | None, max_failure: float, max_exposure: float
) -> dict[str, float] | None:
    """The encoding changes only as far as it must."""
    if ring.honest < 2 or (graph := cheapest(ring, max_failure, max_exposure)) is None:
        return None
    clients = graph.clients
    if counts is not None and counts.max() > settings.max_weight:
        settings = replace(settings, max_weight=float(counts.max()))
    if _wrap(settings, clients, counts):
        modulus = max(settings.modulus_range, Settings.modulus_range)  # a wider one costs no bytes
        fitting = 2 ** min(((modulus - 1) // clients).bit_length() - 1, 30)
        top = min(settings.quantization_range, fitting)
        settings = replace(settings, modulus_range=modulus, quantization_range=top)
    shares = 1.0 if graph.shares == clients else graph.shares
    threshold = 1.0 if graph.threshold == graph.shares else graph.threshold
    chosen = {"num_shares": shares, "reconstruction_threshold": threshold}
    return chosen | {name: value for name, value in asdict(settings).items() if name not in chosen}
