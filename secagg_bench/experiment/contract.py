"""What every scheme must do for its results to mean what their columns say."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from secagg_bench.aggregators.base import Aggregator, Outcome, Result, Round
from secagg_bench.attacks import load_attack
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import BenchError, NotApplicable, RoundAborted, describe
from secagg_bench.experiment.checks.model import at_server, model_fault, trailing
from secagg_bench.experiment.checks.residuals import MEND
from secagg_bench.experiment.measures.leakage import Leakage
from secagg_bench.experiment.trial import Trial, attempt
from secagg_bench.federation.adversary import Plan
from secagg_bench.federation.loop import Played
from secagg_bench.linear.combining import combine_sum
from secagg_bench.linear.subcarriers import mix, pair
from secagg_bench.scoring.server import decode_nmse_db
from secagg_bench.transcripts.base import Transcript
from secagg_bench.workloads.base import Cohort
from secagg_bench.workloads.file import ArrayWorkload

CLIENTS, DIMENSION, SUPPORT = 20, 400, 16
USEFUL_DB = -1  # an error below this beats a guess of zero
ADVERSARIES = "eavesdropper_array", "curious_server", "collusion"
ROUNDS = 8  # of the model check
GAIN_ERROR, MOST_ROUNDS = 0.2, 50
DROWNED = "Its noise hides the mean of so few clients."


@dataclass(frozen=True)
class Check:
    claim: str
    status: Literal["ok", "FAILED", "skipped", "verdict"]
    why: str = ""


def run_contract(scheme: Aggregator) -> Iterator[Check]:
    """Each check returns what is wrong and how to mend it, or None."""
    for check in CHECKS:
        claim = check.__doc__ or check.__name__
        try:
            failure = check(scheme)
        except NotApplicable as error:
            if check is not _shapes:
                yield Check(claim, "skipped", str(error))
                continue
            failure = f"It cannot run at all: {error}"
        except BenchError as error:
            failure = f"It raised {type(error).__name__}: {error}"
        except Exception as error:  # noqa: BLE001  a plug-in can raise anything
            failure = f"It raised {describe(error)}"
        yield Check(claim, "FAILED", failure) if failure else Check(claim, "ok")
        if failure and check is _shapes:  # the rest would only repeat it
            return


def _updates(seed: int = 0) -> Floats:
    """Sparse, with a shared support and a strong mean, so that every sound scheme copes."""
    rng = np.random.default_rng(seed)
    updates = np.zeros((CLIENTS, DIMENSION))
    common = rng.choice([-0.15, 0.15], SUPPORT)
    updates[:, :: DIMENSION // SUPPORT] = common + rng.normal(0, 0.03, (CLIENTS, SUPPORT))
    return updates


def dense_updates() -> Floats:
    """Unlike from client to client, and with no zero that noise might pass over."""
    return np.random.default_rng(0).normal(0, 0.03, (CLIENTS, DIMENSION))


def _lopsided() -> tuple[Floats, Floats]:
    """Updates whose weighted mean points against their plain mean, and those weights."""
    updates, weights = _updates(), np.ones(CLIENTS)
    updates[:5], weights[:5] = -updates[:5], 30
    return updates, weights


def _play(scheme: Aggregator, updates: Floats, weights: Floats) -> tuple[Round, Result]:
    round = Round(updates=updates, weights=weights)
    return round, scheme.start(0).play(round)


def _beats_zero(scheme: Aggregator, updates: Floats, weights: Floats) -> bool:
    result = scheme.aggregate(updates, weights, seed=0)
    mean, members, told = result.mean, list(result.contributors), scheme.disclosure
    wanted = np.average(told.signed(updates[members]), axis=0, weights=weights[members])
    drowned = _declared_error(Round(updates=updates, weights=weights), result) > wanted @ wanted
    if drowned or scheme.guarantee(CLIENTS, DIMENSION).epsilon is not None:
        # Noise for privacy can drown one round. Average rounds, along the true direction alone.
        truth = wanted = np.average(result.sent[members], axis=0, weights=weights[members])
        means = [mean, scheme.aggregate(updates, weights, seed=1).mean]
        variance = np.var(means[0] - means[1]) / 2 / (truth @ truth)  # of one round's gain
        if (rounds := int(variance / GAIN_ERROR**2)) > MOST_ROUNDS:
            raise NotApplicable(DROWNED)
        means += [scheme.aggregate(updates, weights, seed=seed).mean for seed in range(2, rounds)]
        mean = np.mean(means, axis=0) @ truth / (truth @ truth) * truth
    useful = decode_nmse_db(mean, wanted, told) < USEFUL_DB
    if drowned and not useful and np.linalg.norm(result.mean) < np.linalg.norm(wanted):
        raise NotApplicable(DROWNED)  # a good decoder then shrinks its estimate
    return useful


def _declared_error(round: Round, result: Result) -> float:
    """The squared error that the declared noise leaves in a linear estimate of the mean."""
    if isinstance(seen := at_server(round, result), str):
        return 0.0
    variance = combine_sum(seen, round.weights / round.weights.sum())[1]
    return variance / seen.compression.row_power * seen.compression.rows


def _shapes(scheme: Aggregator) -> str | None:
    """Returns a finite mean of shape (d,) and a transcript of a known kind."""
    scheme.check(CLIENTS, DIMENSION)
    scheme.prepare(CLIENTS, DIMENSION)
    round = Round(updates=_updates(), weights=np.ones(CLIENTS), identities=range(CLIENTS), seed=0)
    outcome = scheme.run_round(round)
    if not isinstance(outcome, Outcome):
        return f"run_round returned a {type(outcome).__name__}. Return an sb.Outcome."
    if np.shape(outcome.mean) != (DIMENSION,) or not np.isfinite(outcome.mean).all():
        return f"The mean has shape {np.shape(outcome.mean)} or is not finite; d is {DIMENSION}."
    if not isinstance(outcome.transcript, Transcript):
        return (
            "Attacks cannot read this transcript. Use sb.ClearUploads, or subclass sb.Transcript."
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
    again = scheme.aggregate(_updates(), seed=1).mean
    if np.abs(first - again).max() <= 1e-6 * np.abs(first).max():  # a cipher may take no seed
        return None
    return "Two runs differ. Draw from round.rng(purpose), and keep state in round.state."


def _accurate(scheme: Aggregator) -> str | None:
    """Estimates the mean better than a guess of zero."""
    if _beats_zero(scheme, _updates(), np.ones(CLIENTS)):
        return None
    return "The estimate misses the mean. Check its scale: it is a mean, not a sum."


def _weighted(scheme: Aggregator) -> str | None:
    """Weighs clients by their sample counts, or says that it cannot."""
    if _beats_zero(scheme, *_lopsided()):
        return None
    return "The estimate misses the weighted mean. Use round.mean_of(vectors, senders)."


def _dropouts(scheme: Aggregator) -> str | None:
    """Leaves a dropout out of the mean and the transcript, or aborts."""
    other = _updates()
    other[3] *= -1
    try:
        results = [scheme.aggregate(x, None, {3: "masked_input"}, 0) for x in (_updates(), other)]
    except RoundAborted:
        return None
    if 3 in results[0].contributors or not np.allclose(results[0].mean, results[1].mean, atol=1e-7):
        return "A client that dropped out still counts. Send only the rows in round.senders()."
    return None


def _discloses(scheme: Aggregator) -> str | None:
    """Tells attackers if it drops entries."""
    dropped = np.mean(scheme.aggregate(dense_updates(), seed=0).sent == 0)
    if dropped < 0.5 or scheme.disclosure.sparsifies:
        return None
    return (
        f"It drops {dropped:.0%} of the entries unannounced, which would weaken image recovery. "
        "Add a `disclosure` property that returns sb.Disclosure(keep=...)."
    )


def _faithful(scheme: Aggregator) -> str | None:
    """Puts in the transcript what the server's estimate came from."""
    try:  # unequal weights also expose uploads in the wrong order
        return trailing(*_play(scheme, *_lopsided()))
    except NotApplicable:
        return trailing(*_play(scheme, _updates(), np.ones(CLIENTS)))


def _declares_noise(scheme: Aggregator) -> str | None:
    """Tells attackers how much noise it adds."""
    round, result = _play(scheme, _updates(), np.ones(CLIENTS))
    if isinstance(seen := at_server(round, result), str):
        raise NotApplicable("Its transcript gives the server no equation.")
    symbols = seen.compression.apply(result.sent)
    signal = mix(seen.gains, pair(symbols) if seen.paired else symbols)
    parts = 2 if seen.paired else 1  # covariances are per real dimension
    real, power = (np.mean(np.abs(one) ** 2) / parts for one in (seen.values - signal, signal))
    declared = np.mean(np.diagonal(seen.disturbance, axis1=1, axis2=2).real)
    if real <= 4 * declared + 1e-5 * power:
        return None
    return (
        f"What arrives differs from what was sent by a variance of {real:.2g}, and {declared:.2g} "
        "is declared, which would mislead attacks." + MEND
    )


def _models_truly(scheme: Aggregator) -> str | None:
    """Declares a model that holds across clients, entries, rounds and secret seeds."""
    for name in ADVERSARIES:
        trial = Trial(scheme, load_attack(name), ArrayWorkload(dense_updates()), 0)
        cohort = trial.draw_cohort()

        def replay(replica: int, trial: Trial = trial, cohort: Cohort = cohort) -> Iterator[Played]:
            return trial.loop(cohort, replica).rounds([Plan()] * ROUNDS)

        if fault := model_fault(replay, scheme):
            return f"As {name} sees it: {fault}"
    return None


def _attackable(scheme: Aggregator) -> str | None:
    """Runs against the eavesdropper, the curious server and colluders."""
    for name in ADVERSARIES:
        row = attempt(Leakage(), Trial(scheme, load_attack(name), ArrayWorkload(_updates()), 0)).row
        if row["status"] != "ok":
            return f"Against {name} the cell is {row['status']}: {row['reason']}"
    return None


CHECKS: tuple[Callable[[Aggregator], str | None], ...] = (
    *(_shapes, _leaves_inputs, _reproducible, _accurate, _weighted),
    *(_dropouts, _discloses, _faithful, _declares_noise, _attackable, _models_truly),
)
