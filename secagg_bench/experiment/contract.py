"""What every scheme must do for its results to mean what their columns say."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.aggregators.base import Aggregator, Outcome, Result, Round
from secagg_bench.aggregators.transcripts import Transcript
from secagg_bench.arrays import Floats
from secagg_bench.attacks import load_attack
from secagg_bench.attacks.views import Insider, View, cut_view, observe
from secagg_bench.errors import BenchError, NotApplicable, RoundAborted
from secagg_bench.experiment.measures.leakage import Leakage
from secagg_bench.experiment.trial import Trial, attempt, describe
from secagg_bench.ota.estimation import decode_mean
from secagg_bench.scoring.errors import nmse_db
from secagg_bench.workloads.file import ArrayWorkload

CLIENTS, DIMENSION, SUPPORT = 20, 400, 16


@dataclass(frozen=True)
class Check:
    claim: str
    failure: str | None


def run_contract(scheme: Aggregator) -> Iterator[Check]:
    """Each check returns what is wrong and how to mend it, or None."""
    for check in CHECKS:
        try:
            failure = check(scheme)
        except BenchError as error:
            failure = f"It raised {type(error).__name__}: {error}"
        except Exception as error:  # noqa: BLE001  a plug-in can raise anything
            failure = f"It raised {describe(error)}"
        yield Check(check.__doc__ or check.__name__, failure)


def _updates(seed: int = 0) -> Floats:
    """Sparse, with a shared support and a strong mean, so that every sound scheme copes."""
    rng = np.random.default_rng(seed)
    updates = np.zeros((CLIENTS, DIMENSION))
    common = rng.choice([-0.15, 0.15], SUPPORT)
    updates[:, :: DIMENSION // SUPPORT] = common + rng.normal(0, 0.03, (CLIENTS, SUPPORT))
    return updates


def _is_private(scheme: Aggregator) -> bool:
    return scheme.epsilon_for(1.0, CLIENTS, DIMENSION) is not None


def _misses(scheme: Aggregator, result: Result, weights: Floats) -> bool:
    """Whether the estimate is no better than zero. Noise for privacy excuses that."""
    members = list(result.contributors)
    mean = np.average(result.sent[members], axis=0, weights=weights[members])
    return not _is_private(scheme) and not nmse_db(result.mean, mean) < -1


def _shapes(scheme: Aggregator) -> str | None:
    """Returns a finite mean of shape (d,) and a transcript of a known kind."""
    outcome = scheme.run_round(Round(updates=_updates(), weights=np.ones(CLIENTS), seed=0))
    if not isinstance(outcome, Outcome):
        return f"run_round returned a {type(outcome).__name__}. Return an sb.Outcome."
    if np.shape(outcome.mean) != (DIMENSION,) or not np.isfinite(outcome.mean).all():
        return f"The mean has shape {np.shape(outcome.mean)} or is not finite; d is {DIMENSION}."
    if not isinstance(outcome.transcript, Transcript):
        return (
            "Attacks cannot read this transcript. Use sb.ClearUploads, or subclass sb.OverTheAir."
        )
    if outcome.sent is not None and np.shape(outcome.sent) != (CLIENTS, DIMENSION):
        return "`sent` needs one row of d entries for every client, dropouts included."
    return None


def _leaves_inputs(scheme: Aggregator) -> str | None:
    """Leaves the caller's updates as they were."""
    updates = _updates()
    scheme.aggregate(updates, seed=0)
    return None if np.array_equal(updates, _updates()) else "It changed round.updates. Copy first."


def _reproducible(scheme: Aggregator) -> str | None:
    """Gives the same mean for the same seed, whatever ran before."""
    first = copy.deepcopy(scheme).aggregate(_updates(), seed=1).mean
    scheme.aggregate(_updates(1), seed=2)
    if np.array_equal(first, scheme.aggregate(_updates(), seed=1).mean):
        return None
    return "Two runs differ. Draw from round.rng(purpose), and keep state in round.state."


def _accurate(scheme: Aggregator) -> str | None:
    """Estimates the mean of what was sent better than a guess of zero."""
    if _misses(scheme, scheme.aggregate(_updates(), seed=0), np.ones(CLIENTS)):
        return "The estimate misses the mean. Check its scale: it is a mean, not a sum."
    return None


def _weighted(scheme: Aggregator) -> str | None:
    """Weighs clients by their sample counts, or says that it cannot."""
    updates, weights = _updates(), np.ones(CLIENTS)
    updates[:5], weights[:5] = -updates[:5], 30
    try:
        result = scheme.aggregate(updates, weights, seed=0)
    except NotApplicable:
        return None
    if _misses(scheme, result, weights):
        return "The estimate misses the weighted mean. Use round.mean_of(vectors, senders)."
    return None


def _dropouts(scheme: Aggregator) -> str | None:
    """Leaves a dropout out of the mean and the transcript, or aborts."""
    other = _updates()
    other[3] = 0
    try:
        results = [scheme.aggregate(x, None, {3: "masked_input"}, 0) for x in (_updates(), other)]
    except RoundAborted:
        return None
    if 3 in results[0].contributors or not np.allclose(results[0].mean, results[1].mean):
        return "A client that dropped out still counts. Send only the rows in round.senders()."
    return None


def _state_dicts(scheme: Aggregator) -> str | None:
    """Returns a state dict for state dicts."""
    dicts = [{"weight": row[:-1].reshape(3, -1), "bias": row[-1:]} for row in _updates()]
    mean = scheme.aggregate(dicts, seed=0).mean
    flat = scheme.aggregate(_updates(), seed=0).mean
    return (
        None if np.allclose(np.append(mean["weight"], mean["bias"]), flat) else "The means differ."
    )


def _faithful(scheme: Aggregator) -> str | None:
    """Puts in the transcript what the server's estimate came from."""
    result = scheme.aggregate(_updates(), seed=0)
    heard = cut_view(result.transcript, Insider(), frozenset(), np.random.default_rng(0))
    seen = observe(View(tuple(range(CLIENTS)), np.ones(CLIENTS), DIMENSION, heard, {}), CLIENTS)
    if seen is not None:
        shares = np.isin(np.arange(CLIENTS), result.contributors) / len(result.contributors)
        if not _misses(scheme, replace(result, mean=decode_mean(seen, shares)), np.ones(CLIENTS)):
            return None
    return (
        "An attacker cannot get the mean from the transcript, although the server did, so the "
        "scheme would look private. Record the uploads decoded into the update's units."
    )


def _attackable(scheme: Aggregator) -> str | None:
    """Runs against the eavesdropper, the curious server and colluders."""
    for name in ("eavesdropper_array", "curious_server", "collusion"):
        row = attempt(Leakage(), Trial(scheme, load_attack(name), ArrayWorkload(_updates()), 0)).row
        if row["status"] != "ok":
            return f"Against {name} the cell is {row['status']}: {row['reason']}"
    return None


CHECKS: tuple[Callable[[Aggregator], str | None], ...] = (
    *(_shapes, _leaves_inputs, _reproducible, _accurate, _weighted),
    *(_dropouts, _state_dicts, _faithful, _attackable),
)
