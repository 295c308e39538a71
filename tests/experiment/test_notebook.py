"""`sb.evaluate` and `sb.write_report`."""

import logging
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import secagg_bench as sb
from secagg_bench.base.options import settings_of
from secagg_bench.scoring.catalogue import COLUMNS
from tests.experiment.helpers import FILE, TINY, untimed, updates

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.mark.slow
def test_evaluate_gives_the_command_lines_scores_and_leaves_no_trace(lab):
    def state():
        root = logging.getLogger()
        return Path.cwd(), list(Path().iterdir()), root.level, root.handlers[:], sys.path[:]

    before = state()
    schemes = ["ota_perturbed", sb.load_scheme("secagg", threshold=3)]
    table = sb.evaluate(schemes, ["eavesdropper"], updates=updates(), trials=2, seed=4)
    assert state() == before
    assert lab.capsys.readouterr() == ("", "")

    words = "scheme=ota_perturbed,secagg", "scheme.threshold=3", "attack=eavesdropper"
    lab.run(*words, *FILE, "trials=2", "seed=4", "out=run")
    assert list(table) == list(lab.table())
    assert_frame_equal(untimed(table[list(COLUMNS)]), untimed(lab.table()[list(COLUMNS)]))


def test_tables_with_a_column_of_their_own_make_a_report(lab):
    tables = [sb.evaluate("plain", "none", updates=updates(clients=count)) for count in (3, 4)]
    with pytest.raises(sb.InputError, match="Add a column"):
        sb.write_report(pd.concat(tables), "run")
    joined = pd.concat(
        [table.assign(cohort=size) for table, size in zip(tables, (3, 4), strict=True)]
    )
    assert sb.write_report(joined, "run") == Path("run/report.html")
    lab.run("report", "run")
    assert list(lab.table()["cohort"]) == list(lab.table()["clients"]) == [3, 3, 3, 4, 4, 4]


def test_evaluate_takes_dropouts_and_federation_options_as_the_command_line_does(lab):
    options = {"dropout": 0.4, "federation": {"snr_db": 3}}
    table = sb.evaluate("plain", "none", updates=updates(), trials=2, **options)
    lab.run("scheme=plain", *TINY, "dropout.rate=0.4", "federation.snr_db=3")
    assert table["contributors"].min() < 5
    assert_frame_equal(untimed(table[list(COLUMNS)]), untimed(lab.table()[list(COLUMNS)]))


@pytest.mark.slow
def test_evaluate_takes_a_measure_and_a_workload_as_the_command_line_does(lab):
    workload = {"name": "sample_table", "clients": 3}
    measure = {"name": "training", "rounds": 2}
    table = sb.evaluate("plain", "none", workload=workload, measure=measure, trials=1)
    words = "workload=sample_table workload.clients=3 measure=training measure.rounds=2 trials=1"
    lab.run("scheme=plain", "attack=none", *words.split(), "out=run")
    assert table["accuracy"][0] > 0
    assert_frame_equal(untimed(table[list(COLUMNS)]), untimed(lab.table()[list(COLUMNS)]))
    sb.write_report(table, "again")
    assert list(lab.table("again")["accuracy"]) == list(lab.table()["accuracy"])


def test_namesakes_are_told_apart_by_their_options():
    schemes = [sb.load_scheme("ota_optimized", channel={"subcarriers": n}) for n in (1, 2)]
    table = sb.evaluate(schemes, "none", updates=updates(), trials=1)
    assert list(table["scheme.channel.subcarriers"]) == [1, 2]


def test_plug_in_rules_are_told_apart_by_their_class():
    @dataclass(frozen=True)
    class Outer:
        rule: object = None

    @dataclass(frozen=True)
    class First:
        pass

    class Second(First):
        pass

    assert settings_of(Outer(First())) != settings_of(Outer(Second()))


def test_a_failed_cell_warns():
    class Faulty(sb.Aggregator):
        def run_round(self, round):
            return 1 / 0

    with pytest.warns(UserWarning, match="mine against none failed: ZeroDivisionError"):
        table = sb.evaluate({"mine": Faulty()}, "none", updates=updates())
    assert set(table["status"]) == {"failed"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"schemes": ["secag"]}, "Did you mean 'secagg'"),
        ({"schemes": []}, "at least one scheme"),
        ({"schemes": ["plain", "plain"]}, "Name them in a dict"),
        ({"attacks": [3]}, "a name or an Attack"),
        ({"measure": "trainig"}, "Did you mean 'training'"),
        ({"dropout": {"rat": 0.1}}, "Did you mean 'rate'"),
        ({"dropout": 2}, "rate must be"),
        ({"federation": 3}, "a dict of options"),
        ({"trials": 0}, "trials must be"),
        ({"workload": {"clients": 3}}, "either updates"),
        ({"updates": np.full((3, 4), np.nan)}, "NaN"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(sb.InputError, match=message):
        sb.evaluate(**{"schemes": "plain", "attacks": "none", "updates": updates()} | arguments)


def test_the_public_names_work_together():
    assert all(callable(getattr(sb, name)) for name in sb.__all__)
    assert issubclass(sb.InputError, ValueError)
    cohort = updates(clients=20)
    scheme = sb.load_scheme("secagg", threshold=14)
    result = scheme.aggregate(cohort, weights=None, dropouts={3: "masked_input"}, seed=0)
    assert result.mean == pytest.approx(np.delete(cohort, 3, axis=0).mean(axis=0), abs=1e-5)
    assert 3 not in result.contributors
    assert result.cost.uplink_bytes > 0
    spectrum = {"sigma_max": 141.47, "sigma_min": 141.42, "d": 7850, "s": 3925}
    assert sb.feasibility_bound(**spectrum, gains=[1.0] * 1000, sigma=0.1, t=10) > 1
    neighbours, threshold = sb.graph_parameters(
        clients=1000, corrupt=0.05, dropout=0.05, active=False
    )
    assert 1 < threshold <= neighbours < 1000
