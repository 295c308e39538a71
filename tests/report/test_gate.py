"""`gate` on stored runs."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from secagg_bench.results.measured import Measured
from secagg_bench.results.store import Store
from secagg_bench.results.table import StoredRun
from tests.experiment.helpers import ROOT, open_lab
from tests.report.cells import CELLS, run_of

lab = pytest.fixture(open_lab)


def store(*kinds):
    run_of(*kinds).save(Store(Path("run")))


def failures(ran):
    return [line for line in ran.out.splitlines() if line.startswith("FAILED")]


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("data", "a client's data"),
        ("update", "a client's update"),
        ("more", "max.records_identified_bound"),
        ("doubtful", "inconclusive"),
        ("unchecked", "not checked"),
        ("crashed", "crashed"),
        ("identified", "identified (90%), which passes only within a max.records_identified"),
        ("trained", "max.records_identified"),
        ("copied", "copied (10%), which passes only within a max.records_exact"),
        ("unscored", "could not run. Too few decoys."),
        ("few", "3 records are too few"),
        ("refuted", "The audit exceeds"),
        ("aborted", "1 of 3 trials aborted: Too few."),
        ("failed", "1 of 3 trials failed: It broke."),
        ("missing", "missing"),
    ],
)
def test_one_line_for_the_cell_at_fault(lab, kind, said):
    store("control", "mean", "nothing", "limited", "private", kind)
    (line,) = failures(lab.run("gate", "run", status=1))
    assert line.startswith(f"FAILED {kind} against")
    assert said in line


def test_controls_and_cells_that_do_not_apply_are_listed_and_skipped(lab):
    store("control", "inapplicable", "unjudged", "mean", "nothing")
    out = lab.run("gate", "run").out
    assert [line.split()[1] for line in out.splitlines() if line.startswith("skipped")] == [
        *("control", "inapplicable", "unjudged")
    ]
    assert "2 passed, 0 failed, 3 skipped" in out
    assert "3 passed" in lab.run("gate", "run", "max.mean_nmse_db=0").out


@pytest.mark.parametrize("kinds", [["control"], ["control", "inapplicable", "unjudged"]])
def test_a_run_with_no_judged_cell_fails(lab, kinds):
    store(*kinds)
    assert "No cell was judged" in lab.run("gate", "run", "junit=gate.xml", status=1).out
    assert len(ElementTree.parse("gate.xml").findall(".//failure")) == 1


@pytest.mark.parametrize("kind", ["mean", "audited", "unattacked"])
def test_a_cell_without_records_passes_and_says_so(lab, kind):
    store(kind)
    assert "records not tested" in lab.run("gate", "run").out


@pytest.mark.parametrize(
    ("kind", "limits", "status"),
    [
        ("identified", "max.records_identified=0.9", 0),
        ("identified", "max.records_identified=0.8", 1),
        ("identified", "min.records_identified=0", 1),
        ("copied", "max.records_identified=1", 1),
        ("copied", "max.records_exact=0.1", 1),  # they are identified as well
        ("copied", "max.records_exact=0.1 max.records_identified=1", 0),
        ("copied", "max.records_exact=0.05 max.records_identified=1", 1),
        ("data", "max.records_exact=1", 1),  # an update is exposed as well
    ],
)
def test_records_leak_only_within_a_limit_of_their_own(lab, kind, limits, status):
    store(kind)
    assert len(failures(lab.run("gate", "run", *limits.split(), status=status))) == status


def test_a_limit_on_epsilon_is_on_the_most_that_was_spent(lab):
    store("private", "overspent", "mean")
    overspent, unprotected = failures(lab.run("gate", "run", "max.epsilon=5", status=1))
    assert "epsilon is 5.98" in overspent
    assert "no guarantee" in unprotected


def test_a_run_that_has_not_begun_fails(lab):
    store("missing")
    assert len(failures(lab.run("gate", "run", "max.mean_nmse_db=0", status=1))) == 1


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        ("max.records_identified_bound=0.4", 0),  # three times 0.4, over 3, is above 0.4
        ("max.records_identified_bound=40%", 0),
        ("max.records_identified_bound=0.39", 1),
        ("min.records_identified_bound=0", 1),
        ("max.mean_nmse_db=0", 1),
    ],
)
def test_more_than_the_mean_needs_a_bound_that_is_met(lab, limit, status):
    store("control", "more")
    assert len(failures(lab.run("gate", "run", limit, status=status))) == status


def test_a_bound_that_a_cell_lacks_is_not_met(lab):
    store("more", "unbounded")
    ran = lab.run("gate", "run", "max.records_identified_bound=1", status=1)
    assert [line.split()[1] for line in failures(ran)] == ["unbounded"]


@pytest.mark.parametrize(
    ("limits", "status"),
    [
        ("max.mean_nmse_db=-60 min.mean_nmse_db=−60", 0),
        ("max.mean_nmse_db=-60.1", 1),
        ("min.mean_nmse_db=-59.9 max.uplink_bytes=1", 1),
    ],
)
def test_limits_are_on_the_mean_over_trials(lab, limits, status):
    store("control", "mean")  # −70, −60 and −50 dB
    assert len(failures(lab.run("gate", "run", *limits.split(), status=status))) == status


def test_a_limit_that_cannot_bind_is_pointed_out(lab):
    store("more", "nothing")
    out = lab.run("gate", "run", "max.records_identified_bound=20").out
    assert "always holds" in out
    assert "nothing against curious_server has no records_identified_bound" in out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("", "needs the folder"),
        ("elsewhere", "no manifest.json"),
        ("run mean_nmse_db=1", "Cannot read 'mean_nmse_db=1'"),
        ("run max.mean_nmse_db", "Cannot read"),
        ("run max.mean_nmse=1", "Did you mean 'mean_nmse_db'"),
        ("run max.verdict=1", "no scores"),
        ("run max.epsilon_lower=1", "empty"),
        ("run max.energy=1", "empty"),  # but for the control
        ("run max.mean_nmse_db=nan", "finite number"),
        ("run max.mean_nmse_db=", "finite number"),
        ("run junit=u.npy", "no JUnit file"),
        ("run junit=run", "no JUnit file"),
        ("run junit=u.npy/gate.xml", "Cannot use"),
    ],
)
def test_bad_input_gets_one_line(lab, words, said):
    store("control", "update")
    assert said in lab.refuse("gate", *words.split())


def test_junit_has_a_case_for_each_cell_and_keeps_text_as_text(lab):
    run, hostile = run_of("control", "mean", "update"), '<&"]]>\x00\n\uffff'
    run.manifest.cells[2].config["scheme"]["name"] = hostile
    rows = [Measured(one.row | {"warnings": hostile}) for one in run.trials["update"]]
    StoredRun(run.manifest, {**run.trials, "update": rows}).save(Store(Path("run")))
    for _ in range(2):
        assert len(failures(lab.run("gate", "run", "junit=out/gate.xml", status=1))) == 1
    (suite,) = ElementTree.parse("out/gate.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert [[one.tag for one in case] for case in suite] == [
        ["skipped"],
        [],
        ["failure", "system-out"],
    ]
    assert suite[2].get("name") == '<&"]]> ? against curious_server'


def test_a_run_of_format_1_is_judged_on_the_verdicts_that_it_had(lab):
    old = ROOT / "tests/experiment/format_1"
    before = sorted(old.rglob("*"))
    ran = lab.run("gate", old, "max.mean_nmse_db=-100", status=1)
    assert "skipped plain" in ran.out
    coarse, fine = failures(ran)  # the mean of its three images gives them away
    assert all("a client's data" in line for line in (coarse, fine))
    assert "scheme.bits=16" in coarse
    assert ["past max" in line for line in (coarse, fine)] == [True, False]
    assert "empty" in lab.refuse("gate", old, "max.records_identified_bound=1")
    assert sorted(old.rglob("*")) == before


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({}, 0),
        ({"poisoners": 3}, 1),
        ({"dropout.rate": 0.2}, 1),
        ({"poisoners": 3, "trusts": "nobody"}, 0),
        ({"poisoners": 3, "epsilon_analytic": 4}, 0),
    ],
)
def test_a_target_is_no_spent_epsilon_where_noise_may_be_missing(lab, changes, status):
    row = CELLS["unattacked"][0] | {"epsilon": 4, "trusts": "every client"} | changes
    StoredRun(run_of("unattacked").manifest, {"unattacked": [Measured(row)]}).save(
        Store(Path("run"))
    )
    said = lab.run("gate", "run", "max.epsilon=4", status=status).out
    assert ("only the target" in said) == bool(status)
