"""Large updates take other paths, which must give the same results from far less memory."""

import copy
import tracemalloc

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.base import arrays
from secagg_bench.base.errors import InputError
from secagg_bench.experiment.cell import Cell
from secagg_bench.experiment.measures.leakage import Leakage
from secagg_bench.experiment.trial import Trial
from secagg_bench.federation.settings import Dropout
from secagg_bench.protocol.records import Tape
from secagg_bench.workloads.base import Size
from secagg_bench.workloads.file import ArrayWorkload
from secagg_bench.workloads.images import ImageWorkload

UPDATES = np.random.default_rng(0).normal(0.02, 0.1, (20, 30_000)).astype(np.float32)


def make_large(monkeypatch):
    monkeypatch.setattr(arrays, "LARGE", 1000)
    monkeypatch.setattr(arrays, "BLOCK", 700)


def trial(scheme, attack, workload, rate=0.0):
    return Trial(sb.load_scheme(scheme), sb.load_attack(attack), workload, 1, Dropout(rate=rate))


def assert_same(make, monkeypatch):
    small = Leakage().run(make()).row
    make_large(monkeypatch)
    large = Leakage().run(make()).row
    assert large.keys() == small.keys()
    for name, value in small.items():
        if name.endswith("_db") and value is not None and value < -100:
            assert large[name] < -100, name  # exact but for rounding
        elif isinstance(value, str | None):
            assert large[name] == value
        elif not name.endswith("seconds"):
            assert large[name] == pytest.approx(value, rel=1e-3, abs=1e-6, nan_ok=True), name


@pytest.mark.parametrize(
    ("scheme", "attack", "weights", "rate"),
    [
        ("plain", "curious_server", None, 0),
        ("plain", "collusion", [1, 2, 3, 1, 2, 3, 1, 1], 0.3),
        ("secagg", "curious_server", None, 0.2),
        ("secagg", "eavesdropper", [1, 2, 3, 1, 2, 3, 1, 1], 0),
        ("secagg", "collusion", None, 0),
        ("secagg_single_mask", "late_client", None, 0),
        ("secagg_dp", "curious_server", None, 0),
    ],
)
def test_scores_of_updates_are_the_same(scheme, attack, weights, rate, monkeypatch):
    workload = ArrayWorkload(UPDATES[:8, :2000], weights)
    assert_same(lambda: trial(scheme, attack, workload, rate), monkeypatch)


@pytest.mark.slow
def test_scores_of_records_are_the_same(monkeypatch):
    workload = ImageWorkload(clients=4, samples=2, imbalance=0.5)
    assert_same(lambda: trial("secagg", "curious_server", workload), monkeypatch)


@pytest.mark.parametrize("scheme", ["plain", "secagg"])
def test_a_cell_with_its_controls_stays_within_the_memory_that_it_asks_for(scheme, monkeypatch):
    cell = Cell(trial(scheme, "curious_server", ArrayWorkload(UPDATES, None)), Leakage(), 1)
    make_large(monkeypatch)
    tracemalloc.start()
    try:
        Leakage().run(cell.template)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak + UPDATES.nbytes <= min(cell.memory(Size(*UPDATES.shape)), 2.5 * UPDATES.nbytes)


def test_a_job_that_cannot_fit_is_refused_with_the_way_out():
    cell = Cell(trial("secagg", "curious_server", ArrayWorkload(UPDATES, None)), Leakage(), 1)
    with pytest.raises(InputError, match=r"needs about .* GB .*workload.lora_rank"):
        cell.check(Size(100, 7 * 10**9))


def test_a_tape_holds_the_same_packets(monkeypatch):
    def packets():
        result = sb.load_scheme("secagg").aggregate(UPDATES[:4], seed=0)
        return result.transcript.record.wire.messages

    held = packets()
    make_large(monkeypatch)
    tape = packets()
    assert isinstance(tape, Tape)
    assert tuple(tape) == copy.deepcopy(tape) == held
