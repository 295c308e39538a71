"""What cells share equals what each would have computed alone."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pandas as pd

import secagg_bench as sb
from secagg_bench.base.shared import shared, sharing
from secagg_bench.experiment.measures import leakage

UPDATES = np.random.default_rng(0).normal(0, 0.1, (6, 40))


def controls(*schemes):
    table = sb.evaluate(list(schemes), ["eavesdropper_array"], updates=UPDATES, trials=2)
    return table[table["scheme"] == "ota_uncompressed"].filter(regex="_(plain|ideal)_db$")


def test_controls_from_another_cell_or_worker_are_a_cells_own(tmp_path, monkeypatch):
    alone = controls("ota_uncompressed")
    assert alone.notna().to_numpy().sum() == 8
    monkeypatch.setattr(leakage, "score_attack", attacks := Mock(wraps=leakage.score_attack))
    with sharing(tmp_path):
        beside = controls("plain", "ota_uncompressed")
        assert attacks.call_count == 2 * 3  # the two cells, and the ideal control
        later = controls("ota_uncompressed")
        assert attacks.call_count == 2 * 4
    for found in (beside, later):
        pd.testing.assert_frame_equal(found.reset_index(drop=True), alone)


def test_workers_that_ask_at_once_compute_once(tmp_path):
    row = {"third": np.float32(1 / 3), "count": np.int64(3), "none": None, "far": -np.inf}
    compute = Mock(return_value=row)

    def ask(key):
        with sharing(tmp_path / "setting"):
            return shared(key, compute)

    assert list(ThreadPoolExecutor(4).map(ask, "aabbaabb")) == [row] * 8
    assert compute.call_count == 2
