import numpy as np
import pytest
import torch
from scipy.optimize import brentq

from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.attacks.recovery.dispatch import recover
from secagg_bench.attacks.recovery.tables.matching import Relaxation
from secagg_bench.base.seeds import derive_seed
from secagg_bench.workloads.records import Held, Reconstruction, Records
from secagg_bench.workloads.tables.sample import SampleTable
from secagg_bench.workloads.tables.scores import table_scores
from tests.attacks.helpers import attacked
from tests.experiment.helpers import open_lab
from tests.experiment.test_show_records import HIDDEN, traces
from tests.tables.helpers import patients, workload

lab = pytest.fixture(open_lab)


def scores(cohort, found):
    truth = cohort.truth
    held = Held(list(truth.private), truth.decoys, truth.test, np.random.default_rng(0))
    return table_scores(found, held, cohort.task.auxiliary, cohort.task.schema)


@pytest.mark.parametrize(
    ("options", "gain"),
    [
        ({"samples": 1}, 1),
        ({"samples": 1, "local_steps": 5, "momentum": 0.9, "epochs": 3}, 0.01),
        ({"samples": 1, "model": "linear"}, 1),
        ({"samples": 4}, 0.01),
    ],
)
@pytest.mark.slow
def test_rows_come_out_of_updates(tmp_path, options, gain):
    cohort = workload(tmp_path, patients(), clients=3, **options).draw(0)
    task, rng = cohort.task, np.random.default_rng(0)
    targets = Targets(gain * cohort.updates(range(3)), task.samples, np.zeros(3), scaled=gain != 1)
    row = scores(cohort, found := recover(task, targets, "analytic", 100, rng))[0]
    assert (row["records_exact"], row["records_exact_chance"]) == (1, 0)
    candidates = Records.joined([cohort.truth.private[2], cohort.truth.decoys])
    likeness = task.resemblance(found, candidates, 3)
    assert likeness[2, : task.samples].min() > max(likeness[:2].max(), likeness[2, 4:].max())


def test_a_row_is_exact_only_if_every_field_is_and_its_client_too(tmp_path):
    cohort = workload(tmp_path, patients(), clients=5, samples=1).draw(0)
    rows = Records.joined(cohort.truth.private)
    rows.inputs[0, 0] += 0.009
    rows.inputs[1, 1] += 0.011
    rows.inputs[2, -2:] = 1 - rows.inputs[2, -2:]
    rows.labels[3] = 1 - rows.labels[3]
    row, gallery = scores(cohort, Reconstruction(rows.inputs, rows.labels, np.arange(5)))
    assert (row["records_exact"], row["fields_right"]) == (2 / 5, 27 / 30)
    assert np.argwhere(gallery["wrong"]).tolist() == [[1, 1], [2, 4], [3, 5]]
    for owners, exact in ([-1] * 5, 2 / 5), ([1] * 5, 0):
        found = Reconstruction(rows.inputs, rows.labels, np.array(owners))
        assert scores(cohort, found)[0]["records_exact"] == exact


def test_the_projection_is_onto_the_simplex(tmp_path):
    hull = Relaxation(workload(tmp_path, patients()).draw(0).task.schema, "cpu")
    rows = np.random.default_rng(0).normal(size=(9, 12)).astype(np.float32)
    for given, found in zip(rows[:, 4:8], hull.project(torch.tensor(rows))[:, 4:8], strict=True):
        level = brentq(lambda at, values: (values - at).clip(0).sum() - 1, -9, 9, (given,))
        np.testing.assert_allclose(found, (given - level).clip(0), atol=1e-6)


@pytest.mark.slow
def test_a_secure_sum_gives_rows_that_the_report_shows_or_leaves_out(lab):
    patients().to_csv("rows.csv", index=False)
    words = "workload=table workload.path=rows.csv workload.clients=4 workload.samples=1 trials=1"
    words += " scheme=secagg attack=curious_server,imprint attack.iterations=100"
    lab.run(*words.split(), "out=run", "study.show_records=true")
    row, imprint = (one for _, one in lab.table().iterrows())
    assert (row["records_exact"], imprint["status"]) == (1, "not_applicable")
    assert row["records_identified"] >= 0.75
    page = (lab.folder / "run/report.html").read_text(encoding="utf-8")
    assert "from secagg" in page
    assert "<b>Ely" not in page
    lab.run(*words.split(), "out=hidden", HIDDEN)
    values = ["Zürich", "Ely<", "Ely&", "St. John"]
    secrets = [value.encode(form) for value in values for form in ("utf-8", "utf-32-le")]
    assert traces(lab.folder / "run", *secrets) >= 4
    assert traces(lab.folder / "hidden", *secrets) == 0


@pytest.mark.slow
def test_a_row_that_was_copied_is_identified():
    """The direct test alone misses many of these, though it does well in rehearsal."""
    seeds = (derive_seed(0, "trial", number) for number in range(2))
    rows = (attacked("secagg", "curious_server", SampleTable(samples=1), seed) for seed in seeds)
    assert next(row for row in rows if row["records_exact"] == 1)["records_identified"] == 1
