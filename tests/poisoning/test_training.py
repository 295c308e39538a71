"""Poisoned training, from the command line to the gate and the reports."""

import itertools

import numpy as np
import pandas as pd
import pytest

import secagg_bench as sb
from secagg_bench.cli.configs import Configs
from secagg_bench.cli.grid import plan
from secagg_bench.experiment.measures.training import WRECKED
from secagg_bench.report.gate import Limit, gate
from secagg_bench.report.studies import comparison, poisoning
from secagg_bench.results.from_table import from_table
from secagg_bench.results.measured import Measured
from secagg_bench.results.store import Entry, Manifest
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.poisoning import harms

pytestmark = pytest.mark.slow

SMALL = (
    *("workload.clients=10", "workload.samples=50", "attack=none", "trials=1", "measure=training"),
    *("measure.rounds=12", "measure.optimiser=sgd", "measure.learning_rate=0.7"),
)


@pytest.fixture(scope="module")
def run():
    sweep = "scheme=secagg", "scheme.shortcut=true", "scheme.sum_size=2", "scheme.rule=mean,median"
    jobs = plan(Configs(None), [*sweep, "poison=none,label_flip,tuned,backdoor", *SMALL]).jobs
    manifest = Manifest("Title", "comparison", [], [job.entry for job in jobs])
    return StoredRun(manifest, {job.entry.key: job.cell.run(job.entry.key) for job in jobs})


def test_one_poisoner_breaks_the_mean_and_not_the_median(run):
    table = run.table.set_index(["scheme.rule", "poison"])
    mean, median = table.loc["mean"], table.loc["median"]
    assert mean.accuracy["tuned"] < 0.15 < 0.7 < min(mean.accuracy["label_flip"], *median.accuracy)
    assert mean.accuracy["label_flip"] < mean.accuracy["none"]
    assert mean.backdoor_success["backdoor"] > 0.8
    assert median.backdoor_success["backdoor"] < 0.1
    assert mean.backdoor_success_unpoisoned["backdoor"] < 0.05
    for rows in (mean, median):
        assert set(rows.accuracy_unpoisoned.dropna()) == {rows.accuracy["none"]}
        assert 0.5 < rows.accuracy_worst_client["none"] < rows.accuracy["none"]


@pytest.mark.parametrize("scheme", ["local_dp", "record_dp"])
def test_in_training_a_limit_is_proven_only_if_poisoners_pass_nothing_on(scheme):
    watched = "attack=curious_server", "measure=training", "measure.rounds=2", "trials=1"
    small = "workload.clients=5", "scheme.rounds=2", "measure.recover=false"
    jobs = plan(Configs(None), [f"scheme={scheme}", "poison=label_flip,backdoor", *watched, *small])
    blind, knowing = (job.cell.run(job.entry.key)[0].row for job in jobs.jobs)
    assert blind["epsilon"] == blind["epsilon_target"]
    assert blind["records_identified_bound"] < 0.2
    assert (knowing["epsilon"], knowing["records_identified_bound"]) == (np.inf, 1)


def test_the_gate_fails_what_poisoners_spoil_unless_a_limit_allows_it(run):
    def failed(*limits):
        return [one.why for one in gate(run, limits).rulings if one.outcome == "FAILED"]

    accuracy, backdoor = failed()
    assert "only within a min.accuracy" in accuracy
    assert "only within a max.backdoor_success" in backdoor
    allowed = Limit("min", "accuracy", 0), Limit("max", "backdoor_success", 1)
    assert not failed(*allowed)
    (why,) = failed(*allowed, Limit("min", "accuracy_worst_client", 0.4))
    assert "past min.accuracy_worst_client" in why


def test_a_design_is_reported_under_its_worst_poisoner(run):
    answer, table = comparison.sections(run)[0].blocks
    assert answer.text.startswith("With 1 poisoner, held-out accuracy goes from")
    mean, median = table.rows
    assert (mean[2].text, mean[3], median[2].text) == ("loses accuracy", "tuned", "holds")
    assert mean[table.header.index("Backdoor success")].value > 0.8


@pytest.mark.parametrize("poison", ["none", "tuned"])
def test_the_control_under_a_robust_rule_is_judged(poison):
    sweep = "scheme=plain", "scheme.rule=mean,median", f"poison={poison}"
    jobs = plan(Configs(None), [*sweep, *SMALL]).jobs
    assert [job.entry.control for job in jobs] == [True, False]


def test_so_it_is_in_a_table_from_python():
    schemes = [sb.load_scheme("plain", rule=rule) for rule in ("mean", "median")]
    table = sb.evaluate(schemes, ["none"], updates=np.eye(4), trials=1)
    assert [entry.control for entry in from_table(table, ["scheme.rule"])[0].cells] == [True, False]


def trained(scheme="plain", poison="sign_flip"):
    (row,) = sb.evaluate(
        [scheme],
        ["none"],
        workload={"clients": 4, "samples": 50},
        measure={"name": "training", "rounds": 12, "optimiser": "sgd", "learning_rate": 0.2},
        poison=poison,
        trials=1,
    ).itertuples()
    return row


def test_a_run_that_stops_early_does_not_pass_for_one_that_holds():
    calls = itertools.count(1)

    class Faulty(sb.Poisoner):
        def forge(self, known):
            return known.own * (1 if next(calls) < 12 else np.nan)

    with pytest.warns(UserWarning, match="stopped early.*Faulty.forge must return finite"):
        assert trained(poison=Faulty()).status == "failed"


def test_a_rule_edited_in_a_notebook_gets_its_own_unpoisoned_run():
    class Edited(sb.ServerRule):
        sign = 1

        def combine(self, groups):
            return self.sign * groups.means.mean(axis=0)

    scheme = sb.load_scheme("plain", rule=Edited())
    before = trained(scheme).accuracy_unpoisoned
    Edited.sign = -1
    assert trained(scheme).accuracy_unpoisoned < 0.2 < 0.5 < before


def test_a_regression_that_fits_badly_anyway_is_not_blamed_on_poisoners():
    scores = {"accuracy": -0.5, "accuracy_unpoisoned": -0.45}
    scores |= {"backdoor_success": np.nan, "backdoor_success_unpoisoned": np.nan}
    assert harms(pd.DataFrame([scores])) == []
    assert harms(pd.DataFrame([scores | {"accuracy": -0.6}])) == ["accuracy"]


def test_a_wrecked_model_is_a_result():
    (row,) = sb.evaluate(
        ["plain"],
        ["none"],
        workload={"model": "mlp", "clients": 4, "samples": 20},
        measure={"name": "training", "rounds": 6, "optimiser": "sgd", "learning_rate": 0.3},
        poison={"name": "sign_flip", "scale": 1e12},
        trials=1,
    ).itertuples()
    assert WRECKED in row.warnings
    assert row.accuracy < 0.2 < row.accuracy_unpoisoned


def test_the_study_advises_the_largest_sums_that_hold():
    entries, trials = [], {}
    designs = [("plain", "median", None), ("secagg", "mean", None), ("ota", "mean", None)]
    designs += [("secagg", "median", size) for size in (2, 3, 6, 10)]
    for (name, rule, given), count in itertools.product(designs, (1, 3, 5, 8)):
        size, key = given or (1 if name == "plain" else 30), str(len(entries))
        config = {group: {"name": "x"} for group in ("attack", "workload", "measure", "poison")}
        config["scheme"] = {"name": name, "rule": rule, "sum_size": given}
        entries.append(Entry(key, "grid", config, [], []))
        row = {"status": "ok", "population": 30, "poisoners": count, "accuracy_unpoisoned": 0.9}
        row |= {"accuracy": 0.1 if 2 * count >= 30 // size else 0.88, "analogue": name == "ota"}
        trials[key] = [Measured(row | {"records_identified": 1 / size, "records_scored": 400})]
    results = StoredRun(Manifest("Title", "poisoning", [], entries), trials)
    first, _, breaks, *_ = poisoning.sections(results)
    _, figure, advice = first.blocks
    assert "use secagg (median, sums of 3), with 88.0% accuracy and 33% of" in advice.text
    points = pd.DataFrame([(*one.x, *one.y) for one in figure.series if one.style == "points"])
    assert list(points[0]) == pytest.approx([100 / size for size in (1, 2, 3, 6, 10, 30)])
    assert list(points[1]) == pytest.approx([88, 88, 88, 10, 10, 10])
    (row,) = (one for one in breaks.blocks[0].rows if one[0] == "secagg (median, sums of 3)")
    assert [one.text for one in row[1:]] == ["holds", "holds", "loses accuracy", "loses accuracy"]
