"""A cell's replays: place its colluders, judge its messages, and check a claimed ε."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.aggregators.wire import WireScheme
from secagg_bench.attacks.passive import Collusion, NoAttack
from secagg_bench.base.errors import RoundAborted
from secagg_bench.base.seeds import derive_seed
from secagg_bench.experiment.checks.box import Box
from secagg_bench.experiment.checks.epsilon import Ruling, check_claim
from secagg_bench.experiment.checks.raw import judge_raw
from secagg_bench.experiment.trial import Trial
from secagg_bench.federation.adversary import Plan
from secagg_bench.federation.loop import Played
from secagg_bench.federation.poisoner import NoPoison
from secagg_bench.federation.settings import Dropout
from secagg_bench.results.measured import Row
from secagg_bench.scoring.catalogue import as_table
from secagg_bench.scoring.line_ups import LINE_UP
from secagg_bench.scoring.same_sum import NOT_NEEDED, PASSED
from secagg_bench.scoring.shares import BOUND
from secagg_bench.scoring.spent import spent_epsilon
from secagg_bench.scoring.verdicts import REASSURING, verdict
from secagg_bench.transcripts.base import Access, Insider, Recipient
from secagg_bench.wire.coins import SERVER
from secagg_bench.wire.findings import Finding, Status, words_of
from secagg_bench.wire.judge import ROUNDS, Threat, judge, most_harmful
from secagg_bench.wire.scene import Coalition
from secagg_bench.wire.transcript import Recording
from secagg_bench.wire.wire import Turnout
from secagg_bench.workloads.base import Cohort


def is_plug_in(scheme: Aggregator) -> bool:
    """The built-in schemes meet these checks in the tests, and not again in every cell."""
    return not type(scheme).__module__.startswith("secagg_bench.")


def placed(trial: Trial, cohort: Cohort) -> Trial:
    """With the colluders where they do most harm, unless the user named them."""
    attack, scheme = trial.attack, trial.scheme
    if not (isinstance(scheme, WireScheme) and isinstance(attack, Collusion) and _movable(trial)):
        return trial
    recording = _recording(replace(trial, dropout=Dropout()), scheme, cohort)
    coalition = most_harmful(recording.scene, recording.coalition(attack.access(cohort.clients)))
    chosen = "+".join(map(str, sorted(coalition.clients)))
    return replace(trial, attack=replace(attack, clients=chosen)) if chosen else trial


def with_replays(
    trials: Sequence[Trial], rows: Sequence[Row], review: Callable[[], Sequence[Row]]
) -> Sequence[Row]:
    """The rows with the judge's columns. The other checks `review` them, unless it finds a leak."""
    scheme = trials[0].scheme
    attacked = [at for at, row in enumerate(rows) if row.get("client_nmse_db") is not None]
    if not (attacked and (isinstance(scheme, WireScheme) or is_plug_in(scheme))):
        return review()
    case, found = Case.of(trials[attacked[0]], int(rows[attacked[0]]["rounds"])), None
    if isinstance(scheme, WireScheme):
        found = case.judge()
        leaks = found.status is Status.LEAKS
        rows = [row | {"model_check": NOT_NEEDED} for row in rows] if leaks else review()
    else:
        rows = review()
        if case.listens and verdict(as_table(rows)) in REASSURING:
            found = case.judge()
    if found is not None:
        columns = {"protocol_check": str(found.status), "protocol_reason": found.reason}
        rows = [row | columns for row in rows]
    return rows


def with_claim(trial: Trial, rows: Sequence[Row]) -> Sequence[Row]:
    """With `epsilon_check`. ε and the limit give way if the view declares too much noise."""
    if not (is_plug_in(trial.scheme) and any(row["status"] == "ok" for row in rows)):
        return rows
    size = trial.workload.size()
    if (guarantee := trial.scheme.guarantee(size.clients, size.dimension)).epsilon is None:
        return rows
    doubts = [row.get("model_check") for row in rows]
    doubts += [row["protocol_reason"] for row in rows if _is_doubted(row)]
    leak = next((one for one in doubts if one not in (None, PASSED, NOT_NEEDED)), "")
    try:
        case = Case.of(replace(trial, poison=NoPoison()))  # the claim is for honest clients
        ruling = check_claim(case.box(), case.coalition(), guarantee, leak)
    except Exception as error:  # noqa: BLE001  a plug-in can raise anything
        ruling = Ruling(f"The claimed ε could not be checked: {words_of(error)}", math.inf)

    def mended(row: Row) -> Row:
        row = row | {"epsilon_check": ruling.fault or PASSED}
        if ruling.information is None or row["status"] != "ok":
            return row
        information = ruling.information * max(row.get("rounds", 1), 1)
        for name, found in (
            ("epsilon_analytic", guarantee.epsilon_for(information)),
            (BOUND, guarantee.success_bound(1 / LINE_UP, information)),
        ):
            if row.get(name) is not None:
                row[name] = max(row[name], math.inf if found is None else found)
        spent = spent_epsilon(row)
        return row if spent is None else row | {"epsilon": spent}

    return [*map(mended, rows)]


@dataclass(frozen=True)
class Case:
    """What is judged of a cell: its first round, and how far beyond that the judge may go."""

    trial: Trial
    cohort: Cohort
    access: Access
    rounds: int

    @classmethod
    def of(cls, trial: Trial, rounds: int = 1) -> "Case":
        cohort = trial.draw_cohort()
        access = placed(trial, cohort).attack.access(cohort.clients)
        return cls(trial, cohort, trial.poison.joining(access, cohort.clients), rounds)

    @property
    def listens(self) -> bool:
        """Whether the adversary hears any upload."""
        sealed = self.trial.federation.encrypted_uplink and not isinstance(self.access, Insider)
        return not (sealed or isinstance(self.access, Recipient))

    def judge(self) -> Finding:
        trial, box, scheme = self.trial, self.box(), self.trial.scheme
        (first,) = box.rounds
        expected = math.ceil(trial.dropout.rate * self.cohort.clients)
        threat = Threat(
            self.coalition(),
            movable=_movable(trial),
            dropouts=max(expected, len(first.absent | first.leaving)),
            late=trial.dropout.stage == "unmasking",
            rounds=max(self.rounds, ROUNDS),
        )
        if not isinstance(scheme, WireScheme):
            return judge_raw(box, threat)
        calm = _recording(replace(trial, dropout=Dropout()), scheme, self.cohort)
        return judge(calm.scene.over(first), threat)

    def coalition(self) -> Coalition:
        access = self.access
        if isinstance(access, Insider):
            return Coalition(frozenset([SERVER, *access.colluders, *access.helpers]))
        if isinstance(access, Recipient):
            return Coalition(frozenset([self.cohort.clients - 1]))
        return Coalition(taps=self.listens)

    def box(self) -> Box:
        trial = self.trial
        played = _first_round(trial, self.cohort)
        assert played.round is not None
        analogue = played.result is not None and played.result.transcript.analogue
        round = replace(played.round, decode=not analogue)
        dropouts = frozenset(round.dropouts) - self.coalition().clients
        if len(dropouts) >= len(round.updates) - 1:
            dropouts = frozenset()
        late = trial.dropout.stage == "unmasking"
        turnout = Turnout(0, leaving=dropouts) if late else Turnout(0, absent=dropouts)
        access = self.access if self.listens else Recipient()
        seed = derive_seed(trial.seed, "replays")
        return Box(trial.scheme, round, access, seed, trial.dropout.stage, (turnout,))


def _is_doubted(row: Row) -> bool:
    return row.get("protocol_check") in (Status.LEAKS, Status.UNSURE)


def _movable(trial: Trial) -> bool:
    return not isinstance(trial.attack, Collusion) or trial.attack.clients == ""


def _first_round(trial: Trial, cohort: Cohort) -> Played:
    """Played again by honest clients, with the trial's own coins."""
    honest = replace(trial, attack=NoAttack(), poison=NoPoison())
    return next(honest.loop(cohort).rounds([Plan()]))


def _recording(trial: Trial, scheme: WireScheme, cohort: Cohort) -> Recording:
    played = _first_round(trial, cohort)
    if played.result is not None and isinstance(played.result.transcript, Recording):
        return played.result.transcript
    if played.round is None:
        raise RoundAborted("Nobody took part.")
    return scheme.record(replace(played.round, seed=trial.seed, state={}))
