"""`check-parameters`, which needs no flwr. test_scheme.py holds it to Flower itself."""

import re
import sys

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.workloads.file import FileWorkload
from tests.experiment.helpers import open_lab, run_python

lab = pytest.fixture(open_lab)


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("clients=100", 0, "70 of 100 shares"),
        ("clients=1e2 num_shares=1 reconstruction_threshold=0.5", 0, "reads num_shares=1 as 1.0"),
        ("clients=100 reconstruction_threshold=1", 1, "100 of 100 shares"),
        ("clients=100 num_shares=0.2", 0, "15 of 21 shares"),
        ("clients=100 num_shares=21 reconstruction_threshold=11", 0, "20 neighbours"),
        ("clients=100 num_shares=21.0", 1, "21 times the clients"),
        ("clients=100 num_shares=20 reconstruction_threshold=11", 1, "Use an odd number"),
        ("clients=100 num_shares=3 reconstruction_threshold=2", 1, "exposed too often"),
        ("clients=6 num_shares=3 reconstruction_threshold=2", 1, "32-bit seeds can be searched"),
        ("clients=3", 1, "fewer than 4 honest"),
        ("clients=5 corrupt=0.2 dropout=0.2", 1, "32-bit seeds can be searched"),
        ("clients=4", 0, "were not checked"),
        ("clients=100 dropout=0.3", 0, "round fails: 0 "),
        ("clients=100 dropout=0.31", 1, "round fails: 1 "),
        ("clients=100 corrupt=0.69", 0, "splits: 0 "),
        ("clients=100 corrupt=0.7", 1, "splits: 1 "),
        ("clients=10 corrupt=0.6 dropout=0.3", 1, "No parameters are sound"),
        ("clients=100 num_shares=7 reconstruction_threshold=4", 1, "at most"),
        (
            "clients=100 num_shares=7 reconstruction_threshold=4 max_failure=.01 max_exposure=.2",
            0,
            "Sound",
        ),
        ("clients=1023", 0, "cannot wrap"),
        ("clients=1024", 1, "can wrap"),
        ("clients=4 quantization_range=2**31 modulus_range=1<<40", 1, "int32"),
        ("clients=10 scheme.clipping_range=4,", 0, "Write 4.0"),
        ("clients=10", 0, "One is corrupt=0.1"),
        ("clients=10 max_weight=100", 0, "0.00038 (15 bits) if clients have 1."),
    ],
)
def test_the_exit_status_and_its_reason(lab, words, status, said):
    assert said in lab.run("check-parameters", *words.split(), status=status).out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("", "Give clients"),
        ("100", "KEY=VALUE"),
        ("clients=1", "from 2"),
        ("clients=2.5", "whole number"),
        ("clients=10,20", "one number"),
        ("clients=10 dropout=10", "a fraction"),
        ("clients=10 dropout=nan", "a fraction"),
        ("clients=10 dropout=0.6 corrupt=0.6", "more than all"),
        ("clients=10 numshares=3", "'num_shares'"),
        ("clients=10 num_shares=2", "3 or more"),
        ("clients=10 num_shares=inf", "finite"),
        ("clients=10 reconstruction_threshold=4.0", "decimal point"),
        ("clients=10 num_shares=5 reconstruction_threshold=5", "smaller threshold"),
        ("clients=10 modulus_range=5000000", "power of 2"),
        ("clients=10 quantization_range=0.5", "whole number"),
        ("clients=10 max_weight=2**999", "max_weight"),
        ("clients=10 clipping_range=0", "clipping_range"),
        ("path=u.npy", "workload.path"),
        ("workload.base=u.npy", "path"),
        ("workload.path=absent.npy", "absent.npy"),
    ],
)
def test_bad_input_gets_one_line(lab, words, said):
    assert said in lab.refuse("check-parameters", *words.split())


@pytest.mark.parametrize("clients", [4, 5, 20, 500, 5000, 10**6])
def test_the_line_to_paste_is_sound(lab, clients):
    words = "check-parameters", f"clients={clients}", "dropout=0.2", "corrupt=0.1"
    out = lab.run(*words, "num_shares=4.0", status=1).out
    assert "Sound" in lab.run(*words, *re.search(r"Workflow\((.*)\)", out)[1].split()).out


def test_clipping_is_of_the_weights_and_rounding_of_their_changes(lab):
    base = np.array([20.0, 1, 0, 0])
    np.save("global.npy", base)
    np.save("w.npy", base + np.array([[1, 1e-6, 0, 1], [1, 1e-5, 0, 1], [1, 1e-5, 0, 1]]))
    files = "workload=file", "workload.path=w.npy", "workload.base=global.npy"
    out = lab.run("check-parameters", *files, "workload.counts=[1000,500,100]", status=1).out
    assert "Of 3 clients" in out
    # 21 and 10.5 are cut to 8, which takes 15.5 / 1.6 from a mean update of norm √2.
    assert "Clipped: 2 of 12 entries (16.7%). The error is 690%" in out
    assert "Rounded away: 2 of 12" in out
    assert "Clipping spoils the mean" in out


@pytest.mark.parametrize(
    ("size", "change", "count", "options", "fault"),
    [
        (0.3, 0.01, 600, {"clipping_range": 0.1}, "Clipping"),
        (30, 0.01, 900, {}, "Clipping"),
        (0.3, 1e-4, 2, {}, "Rounding"),
        (0.3, 0.01, 600, {"quantization_range": 2**8}, "Rounding"),
        (0.3, 1e-5, 1000, {"clipping_range": 1e3, "quantization_range": 2**29}, "Rounding"),
        (0.3, 0.01, 1, {"max_weight": 1e8}, "round to zero"),
    ],
)
def test_a_spoilt_mean_is_unsound_and_the_advice_mends_it(
    tmp_path, size, change, count, options, fault
):
    rng = np.random.default_rng(0)
    base = rng.normal(0, size, 500)
    np.save(tmp_path / "global.npy", base)
    np.save(tmp_path / "w.npy", weights := base + rng.normal(0, change, (5, 500)))
    files = FileWorkload(tmp_path / "w.npy", counts=[count] * 5, base=tmp_path / "global.npy")
    found = sb.check_parameters(updates=files, **options)
    assert any(fault in one for one in found.faults)
    assert sb.check_parameters(updates=files, **found.cheapest).sound

    pytest.importorskip("flwr", reason="needs the extra `flower`")
    mean = sb.load_scheme("flower", **found.cheapest).aggregate(weights, [count] * 5, seed=0).mean
    assert np.linalg.norm(mean - weights.mean(0)) < 0.1 * np.linalg.norm(weights.mean(0) - base)


def test_changes_that_float32_cannot_hold_get_no_advice(tmp_path):
    np.save(tmp_path / "global.npy", np.ones(50))
    np.save(tmp_path / "w.npy", 1 + np.random.default_rng(0).normal(0, 1e-8, (5, 50)))
    found = sb.check_parameters(
        updates=FileWorkload(tmp_path / "w.npy", base=tmp_path / "global.npy")
    )
    assert (found.sound, found.cheapest) == (False, None)
    assert "Send the changes" in str(found)


@pytest.mark.slow
def test_the_advice_passes_the_gate(lab):
    pytest.importorskip("flwr", reason="needs the extra `flower`")
    np.save("u.npy", np.random.default_rng(0).normal(0, 0.01, (6, 100)))
    files = "workload=file", "workload.path=u.npy", "workload.counts=[9,9,9,9,9,9]"
    out = lab.run("check-parameters", *files, "num_shares=3", status=1).out
    advice = [f"scheme.{one}" for one in re.search(r"Workflow\((.*)\)", out)[1].split(", ")]
    lab.run("scheme=flower", "attack=curious_server", *files, *advice, "trials=1", "out=run")
    lab.run("gate", "run", "max.mean_nmse_db=-20")


def test_counts_above_max_weight_can_wrap_the_sum():
    found = sb.check_parameters(updates=np.eye(4) / 1e6, weights=[300_000] * 4)
    assert (found.can_wrap, found.sound, found.clipped) == (True, False, 0)
    assert found.cheapest["max_weight"] == 300_000
    assert sb.check_parameters(
        updates=np.eye(4) / 1e6, weights=[300_000] * 4, **found.cheapest
    ).sound


def test_counters_are_pointed_out():
    found = sb.check_parameters(updates=[{"w": row, "steps": np.array(100)} for row in np.eye(4)])
    assert found.clipped == 0
    assert "BatchNorm" in str(found)


def test_copies_of_the_mean_are_refused():
    with pytest.raises(sb.InputError, match="the same update"):
        sb.check_parameters(updates=np.ones((4, 9)))


def test_it_imports_nothing_slow():
    script = (
        "import sys; from secagg_bench.cli import main; main(['check-parameters', 'clients=9']);"
        "sys.exit(str({'flwr', 'hydra', 'pandas', 'scipy.stats', 'torch'} & set(sys.modules)))"
    )
    assert run_python([sys.executable, "-c", script]).stderr.strip() == "set()"
