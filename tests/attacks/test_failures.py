"""An analysis of records that did not run leaves a mark, and chance is measured beside copies."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from torch import nn

import secagg_bench as sb
from secagg_bench.workloads.images import ImageWorkload
from secagg_bench.workloads.records import Held, Records
from secagg_bench.workloads.tables import TableWorkload
from tests.attacks.helpers import attacked
from tests.helpers import sparse_updates


class Recurrent(nn.Module):
    """Gradient matching cannot differentiate twice through it."""

    def __init__(self):
        super().__init__()
        self.body, self.head = nn.GRU(4, 3, batch_first=True), nn.Linear(3, 2)

    def forward(self, pixels):
        return self.head(self.body(pixels[:, 0])[0][:, -1])


@dataclass(frozen=True, kw_only=True)
class Broken(sb.Attack):
    step: str
    error: type

    def invert(self, *arguments):
        return self._run("invert", *arguments)

    def identify(self, *arguments):
        return self._run("identify", *arguments)

    def _run(self, step, *arguments):
        if step == self.step:
            raise self.error("No luck.")
        return getattr(sb.Attack, step)(self, *arguments)


def images(folder, count=1000, **options):
    pixels = np.random.default_rng(0).integers(256, size=(count, 4, 4), dtype=np.uint8)
    np.savez(folder / "images.npz", images=pixels, labels=np.arange(count) % 2)
    return ImageWorkload(dataset="npz", path=folder / "images.npz", clients=3, **options)


def table(folder, frame, **options):
    frame.to_csv(folder / "rows.csv", index=False)
    return TableWorkload(path=folder / "rows.csv", **options)


def in_clear(workload, attack="curious_server"):
    return attacked("plain", attack, workload)


def test_a_run_in_which_every_analysis_ran_has_no_mark(tmp_path):
    row = in_clear(images(tmp_path, samples=1))
    assert (row["analysis_failed"], row["records_scored"], row["records_compared"]) == (0, 3, 3)
    assert (row["records_exact"], row["records_exact_chance"]) == (1, 0)


@pytest.mark.parametrize("error", [KeyError, sb.NotApplicable])
@pytest.mark.parametrize(("step", "scored"), [("invert", 12), ("identify", 0)])
def test_either_analysis_is_marked_if_it_crashes_or_does_not_apply(tmp_path, step, scored, error):
    row = in_clear(images(tmp_path), Broken(step=step, error=error))
    assert (row["analysis_failed"], row["records_scored"]) == (1, scored)
    assert "No luck." in row["warnings"]


@pytest.mark.slow
def test_a_recurrent_model_on_which_matching_crashes_is_marked(tmp_path):
    workload = images(tmp_path, model={"_target_": f"{__name__}.Recurrent"})
    row = in_clear(workload, sb.Attack(recovery="matching", iterations=2))
    assert (row["analysis_failed"], row["records_scored"]) == (1, 12)
    assert "Recovery failed" in row["warnings"]


def test_adam_is_rehearsed_and_recovery_is_said_to_assume_sgd(tmp_path):
    row = in_clear(images(tmp_path, optimiser="adam"))
    assert row["analysis_failed"] == 0
    assert row["member_auc"] > 0.6  # from the signs of 34 entries
    assert "rehearses Adam. Recovery assumes SGD" in row["warnings"]


def test_too_few_records_score_no_records_and_update_files_have_none_to_score(tmp_path):
    row = in_clear(images(tmp_path, count=95))
    assert (row["analysis_failed"], row["records_scored"], row["records_compared"]) == (0, 0, 12)
    assert not {"analysis_failed", "records_scored"} & {*in_clear(sparse_updates())}


def test_only_built_in_images_are_public_data(tmp_path):
    assert ImageWorkload().public_data
    assert not images(tmp_path).public_data


def test_a_run_warns_if_the_public_records_come_from_its_clients(tmp_path):
    frame = pd.DataFrame({"x": np.sqrt(np.arange(200)), "site": np.arange(200) % 4})
    frame["label"] = np.arange(200) // 4 % 2
    rows = table(tmp_path, frame, client="site", clients=4, samples=1)
    assert "public records come from the clients" in in_clear(rows)["warnings"]


def test_the_chance_of_a_copy_is_the_share_of_possible_rows_that_were_guessed(tmp_path):
    """Each client gets 4 blind guesses among 512 equally likely rows."""
    values = np.stack(np.unravel_index(np.arange(512), (4, 4, 4, 4, 2)), axis=1)
    frame = "v" + pd.DataFrame(values, columns=[*"abcd", "label"]).astype(str)
    workload = table(tmp_path, frame, clients=40)
    cohort, rng = workload.draw(0), np.random.default_rng(0)
    guesses = workload.load().take(rng.integers(512, size=160))
    found = sb.Reconstruction(guesses.inputs, guesses.labels, np.arange(160) // 4)
    truth = cohort.truth
    row = cohort.task.compare(found, Held(list(truth.private), truth.decoys, truth.test, rng))[0]
    assert row["records_compared"] == len(Records.joined(truth.private)) == 160
    assert row["records_exact_chance"] == pytest.approx(4 / 512, rel=0.3)
