"""Are these parameters of Flower's SecAgg+ sound? It needs no flwr."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_count, check_number
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import configure, whole
from secagg_bench.base.updates import check_weights
from secagg_bench.flower.advice import advise, ignores_clients, losses_on, wrap
from secagg_bench.flower.ring import SEARCHABLE, Ring, cheapest
from secagg_bench.flower.settings import COPIES, Losses, Settings, are_copies
from secagg_bench.protocol.graph import share_of
from secagg_bench.workloads.base import Workload
from secagg_bench.workloads.file import ArrayWorkload, FileWorkload

MOST_CLIENTS = 10**7
LIKELY = 0.01  # above this a bound is loose, and the chance is also simulated
FEWEST_HONEST = SEARCHABLE + 2
TOO_FEW = f"fewer than {FEWEST_HONEST} honest clients would be left."
TOO_FAINT = "the changes are too small beside the weights. Send the changes in place of weights."
NOTICES = (
    "A server that lies can expose any client, whatever the parameters. That is outside the "
    "semi-honest threat model that Flower assumes.",
    "Flower 1.42 halts if any client drops out before it has shared its keys. The chances above "
    "are for later dropouts.",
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
    obstacle: str  # why, if there are none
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
            if self.clipped is None:
                verdict += " Clipping and rounding were not checked: give workload.path."
        advice = [f"No parameters are sound: {self.obstacle}"]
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
    max_error: float = 0.1,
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
    check_number("max_error", max_error, above=0)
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
    if cohort and cohort.clients > 1 and are_copies(cohort.updates(range(cohort.clients))):
        raise InputError(COPIES)
    wraps = wrap(settings, clients, counts)
    losses = losses_on(settings, cohort) if cohort else None
    faults = [*_graph_faults(ring, **limits)]
    if wraps:
        faults.append("The sum can wrap.")
    if ignores_clients(settings, counts):
        faults.append("Some clients' weights round to zero, so they would not count.")
    if losses and losses.error > max_error:
        cause = "Clipping" if losses.clipping > losses.rounding else "Rounding"
        faults.append(f"{cause} spoils the mean.")

    findings = [*(workload.reading() if workload else ()), *_chances(ring, **limits)]
    findings += [f"The sum can wrap: {wraps}" if wraps else "The sum cannot wrap."]
    findings += [_precision(settings, counts)]
    findings += _damage(losses, counts is not None, max_error) if losses else []
    notices = [*_misreadings(ring, options, dropout, corrupt), *_weighting(settings, counts)]
    if cohort and cohort.integers is not None and losses_on(settings, cohort, True).clipped:
        notices.append("Integer buffers, such as BatchNorm's counter, would be clipped too.")

    graph = cheapest(ring, **limits) if ring.honest >= FEWEST_HONEST else None
    return ParameterCheck(
        failure=ring.failure(),
        exposure=ring.exposure(),
        can_wrap=wraps is not None,
        step=settings.step,
        clipped=losses.clipped / losses.entries if losses else None,
        rounded_away=losses.blurred / losses.entries if losses else None,
        cheapest=advise(settings, graph, counts, cohort, max_error) if graph else None,
        obstacle=TOO_FAINT if graph else TOO_FEW,
        faults=faults,
        notices=[*notices, *NOTICES],
        findings=findings,
    )


def _graph_faults(ring: Ring, max_failure: float, max_exposure: float) -> Iterator[str]:
    if ring.graph.fault:
        yield ring.graph.fault
    elif ring.failure() > max_failure:
        yield "Rounds fail too often."
    if ring.exposure() > max_exposure:
        yield "Clients are exposed too often."
        if ring.searchable() > max_exposure:
            yield "Some keep at most two masks, whose 32-bit seeds can be searched."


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


def _precision(settings: Settings, counts: Floats | None) -> str:
    def at(count: float) -> str:
        step = settings.step * settings.max_weight / count
        bits = max(math.log2(2 * settings.clipping_range / step), 0)
        return f"{step:.2g} ({bits:.0f} bits) if clients have {count:,.10g}"

    usual = 1.0 if counts is None else round(float(counts.mean()), 1) or 1.0
    return f"Precision: a step of {at(settings.max_weight)} samples each, and of {at(usual)}."


def _damage(losses: Losses, counted: bool, max_error: float) -> Iterator[str]:
    def error(energy: float) -> str:
        if not (energy and losses.signal):
            return ""
        size = 100 * math.sqrt(energy / losses.signal)
        return f" The error is {float(f'{size:.2g}'):,g}% of the mean update's norm."

    def share(count: int) -> str:
        return f"{count:,} of {losses.entries:,} entries ({100 * count / losses.entries:.3g}%)"

    if not counted:
        yield "With no sample counts, each client is taken to have max_weight samples."
    yield f"Clipped: {share(losses.clipped)}.{error(losses.clipping)}"
    yield f"Rounded away: {share(losses.blurred)} change by under a step.{error(losses.rounding)}"
    yield f"The limit on both errors together is {100 * max_error:g}%."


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
