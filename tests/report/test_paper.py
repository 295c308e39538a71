from dataclasses import replace

import numpy as np
import pytest

from secagg_bench.cli.configs import Configs
from secagg_bench.cli.grid import plan
from secagg_bench.experiment.cell import Cell
from secagg_bench.report.document import Plot
from secagg_bench.report.frames import MissingResults
from secagg_bench.report.page import document
from secagg_bench.report.studies import paper
from secagg_bench.report.studies.paper_numbers import CLAIMS
from secagg_bench.results.store import Manifest
from secagg_bench.results.table import StoredRun

pytestmark = pytest.mark.slow
TINY = [
    *("trials=1", "workload.clients=2", "workload.samples=2", "workload.epochs=0"),
    *("workload=npz", "scheme.sigma=0.1,1.0", "attack.antennas=3"),
    *("attack.condition=1,100", "scheme.snr_db=20"),
]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The study's cells, run here without the launcher and without drawing any figure."""
    path = tmp_path_factory.mktemp("data") / "images.npz"
    np.savez(path, images=np.random.default_rng(0).random((100, 6, 6)), labels=np.arange(100) % 2)
    grid = plan(Configs(None), ["experiment=paper", *TINY, f"workload.path={path}"])
    cells, study = [job.entry for job in grid.jobs], grid.config.study
    trials = {cell.key: Cell.from_config(cell.config).run(str(path)) for cell in cells}
    return StoredRun(Manifest(study.title, study.layout, [], cells), trials)


def blocks(results):
    sections = paper.sections(results)
    return {b.name: b for section in sections for b in section.blocks if hasattr(b, "name")}


def findings(results):
    return " ".join(
        f"{word.text}: {line}" for word, line in paper.sections(results)[1].blocks[1].entries
    )


def rewritten(results, change):
    """The same run, with `change(config, row)` laid over every row."""
    configs = {entry.key: entry.config for entry in results.manifest.cells}
    trials = {
        key: [replace(one, row=one.row | change(configs[key], one.row)) for one in stored]
        for key, stored in results.trials.items()
    }
    return replace(results, trials=trials)


def test_a_whole_run_fills_every_section(results):
    assert set(results.full["status"]) == {"ok"}
    titles = [section.title for section in paper.sections(results)]
    assert set(titles) <= {section.title for section in document(results).sections}


def test_figure_1_plots_the_runs_errors(results):
    plot = blocks(results)["figure-1-lasso-equal-power"]
    assert isinstance(plot, Plot)
    assert len(plot.series) == 6  # A and W*, plain and with each σ
    row = results.full.query(
        "scheme == 'ota_gaussian' and attack == 'none' and `scheme.decoder` == 'lasso'"
    )
    assert (plot.series[0].label, plot.series[0].y) == ("A", row["decode_nmse_db"].tolist())


def test_numbers_of_another_size_are_not_compared_with_the_papers(results):
    assert {row[3].text for row in blocks(results)["section-iv"].rows} == {"not run"}
    assert "section IV" not in findings(results)


def test_numbers_of_the_papers_size_are(results):
    full = {"dimension": 7850, "symbols": 3925, "sigma_max": 150.8, "sigma_min": 30.0}
    changed = rewritten(results, lambda config, row: full)
    assert [row[3].text for row in blocks(changed)["section-iv"].rows[:2]] == ["yes", "no"]
    assert "Further off: σₛ(A)" in findings(changed)


@pytest.mark.parametrize(
    ("stated", "ours", "verdict"),
    [
        ("9.43", 9.425, "yes"),
        ("9.43", 9.431, "within 1%"),
        ("9.43", 5.0, "no"),
        ("0.28", 0.286, "yes"),
        ("0.28", 0.279, "within 1%"),
        ("1.00", 1.3, "no"),
    ],
)
def test_agreement_respects_digits_and_inequalities(stated, ours, verdict):
    assert next(claim for claim in CLAIMS if claim.stated == stated).verdict(ours) == verdict


@pytest.mark.parametrize(("cost", "word"), [(0.1, "reproduces"), (9, "does not reproduce")])
def test_a_claims_outcome_follows_the_data(cost, word, results):
    changed = rewritten(
        results, lambda config, row: {"decode_nmse_db": cost * ("sigma" in config["scheme"])}
    )
    assert f"{word}: The paper finds that perturbation" in findings(changed)


def test_numbers_that_follow_from_our_scaling_of_w_are_called_fitted(results):
    theirs = {"sigma_max": 141.47, "sigma_min": 141.42, "cond_server": 1.0}
    changed = rewritten(results, lambda config, row: {"dimension": 7850, "symbols": 3925, **theirs})
    assert "fitted: Of the 3 numbers that section IV gives for W*, 3 agree" in findings(changed)


def test_a_broken_bound_is_reported(results):
    broken = rewritten(results, lambda config, row: {"cond_true": 1e9})
    assert "does not reproduce: Bound (15) held in 0 of" in findings(broken)


def test_a_partial_run_shows_only_what_it_has(results):
    whole, cells = set(blocks(results)), list(results.trials.items())
    for kept in (cells[:1], cells[:6], cells[-4:], cells[::3]):
        shown = set(blocks(replace(results, trials=dict(kept))))
        assert set() < shown < whole
    with pytest.raises(MissingResults):
        blocks(replace(results, trials={}))
