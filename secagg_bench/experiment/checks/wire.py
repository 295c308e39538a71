"""A cell of a protocol on the wire: place its colluders, and judge it by replays."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from secagg_bench.aggregators.wire import WireScheme
from secagg_bench.attacks.passive import Collusion, NoAttack
from secagg_bench.base.errors import RoundAborted
from secagg_bench.experiment.trial import Trial
from secagg_bench.federation.adversary import Plan
from secagg_bench.federation.settings import Dropout
from secagg_bench.results.measured import Row
from secagg_bench.scoring.same_sum import NOT_NEEDED
from secagg_bench.transcripts.base import Insider, Recipient
from secagg_bench.wire.findings import Finding, Status
from secagg_bench.wire.judge import ROUNDS, Threat, judge, most_harmful
from secagg_bench.wire.scene import Coalition
from secagg_bench.wire.transcript import Recording
from secagg_bench.workloads.base import Cohort


def placed(trial: Trial, cohort: Cohort) -> Trial:
    """With the colluders where they do most harm, unless the user named them."""
    attack, scheme = trial.attack, trial.scheme
    if not (isinstance(scheme, WireScheme) and isinstance(attack, Collusion) and _movable(trial)):
        return trial
    recording = _first_round(replace(trial, dropout=Dropout()), scheme, cohort)
    coalition = most_harmful(recording.scene, recording.coalition(attack.access(cohort.clients)))
    chosen = "+".join(map(str, sorted(coalition.clients)))
    return replace(trial, attack=replace(attack, clients=chosen)) if chosen else trial


def with_protocol(
    trials: Sequence[Trial], rows: Sequence[Row], review: Callable[[], Sequence[Row]]
) -> Sequence[Row]:
    """The rows with the judge's columns. The other checks `review` them, unless it finds a leak."""
    scheme = trials[0].scheme
    attacked = [at for at, row in enumerate(rows) if row.get("client_nmse_db") is not None]
    if not (isinstance(scheme, WireScheme) and attacked):
        return review()
    found = _judge(trials[attacked[0]], scheme, int(rows[attacked[0]]["rounds"]))
    columns = {"protocol_check": str(found.status), "protocol_reason": found.reason}
    if found.status is Status.LEAKS:
        return [row | columns | {"model_check": NOT_NEEDED} for row in rows]
    return [row | columns for row in review()]


def _judge(trial: Trial, scheme: WireScheme, rounds: int) -> Finding:
    cohort = trial.draw_cohort()
    access = placed(trial, cohort).attack.access(cohort.clients)
    try:
        recording = _first_round(trial, scheme, cohort)
    except RoundAborted:  # everyone dropped out
        recording = _first_round(replace(trial, dropout=Dropout()), scheme, cohort)
    coalition = recording.coalition(access)
    if isinstance(access, Recipient):
        coalition = Coalition(frozenset([cohort.clients - 1]))
    elif trial.federation.encrypted_uplink and not isinstance(access, Insider):
        coalition = Coalition()
    first = recording.record.turnout
    expected = math.ceil(trial.dropout.rate * cohort.clients)
    threat = Threat(
        coalition,
        movable=_movable(trial),
        dropouts=max(expected, len(first.absent | first.leaving)),
        late=trial.dropout.stage == "unmasking",
        rounds=max(rounds, ROUNDS),
    )
    staying = threat.turnout(0, (first.absent | first.leaving) - coalition.clients)
    return judge(recording.scene.over(staying), threat)


def _movable(trial: Trial) -> bool:
    return not isinstance(trial.attack, Collusion) or trial.attack.clients == ""


def _first_round(trial: Trial, scheme: WireScheme, cohort: Cohort) -> Recording:
    """Played again, with the trial's own coins."""
    loop = replace(trial, attack=NoAttack()).loop(cohort)
    played = next(loop.rounds([Plan()]))
    if played.result is not None and isinstance(played.result.transcript, Recording):
        return played.result.transcript
    if played.round is None:
        raise RoundAborted("Nobody took part.")
    return scheme.record(replace(played.round, seed=trial.seed, state={}))
