"""A page explains itself, and speaks only of what its run holds."""

import re
from dataclasses import dataclass

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.experiment.cell import Cell
from secagg_bench.experiment.measures.leakage import Leakage
from secagg_bench.experiment.trial import Trial
from secagg_bench.report.document import Gallery, Key, Table
from secagg_bench.report.page import document
from secagg_bench.report.render import render
from secagg_bench.results.store import Entry, Manifest
from secagg_bench.results.table import StoredRun
from secagg_bench.workloads.file import ArrayWorkload
from secagg_bench.workloads.images import ImageWorkload

pytestmark = pytest.mark.slow
RADIO = re.compile(r"antenna|SNR|channel|over the air|radio", re.IGNORECASE)
UPDATES = ArrayWorkload(np.random.default_rng(0).normal(0, 0.1, (3, 60)), None)


@dataclass(frozen=True, kw_only=True)
class Loud(sb.OverTheAir):
    """Clients shout.

    This is for those who read the code.
    """


class Silent(Loud):
    pass


def page(schemes, workload=UPDATES):
    entries, trials = [], {}
    for name, scheme in schemes.items():
        cell = Cell(Trial(scheme, sb.load_attack("eavesdropper_array"), workload, 0), Leakage(), 1)
        names = {"scheme": name, "attack": "array", "workload": "some", "measure": "leakage"}
        config = {group: {"name": own} for group, own in names.items()}
        entries.append(Entry(name, "grid", config, [], [], **cell.described([])))
        trials[name] = cell.run(repr(schemes))
    return document(StoredRun(Manifest("Title", "comparison", [], entries), trials))


def blocks(shown, kind):
    return {b.name: b for one in shown.sections for b in one.blocks if isinstance(b, kind)}


@pytest.fixture(scope="module")
def mixed():
    return page({"plain": sb.load_scheme("plain"), "loud": Loud(keep=1), "silent": Silent(keep=1)})


def terms(shown):
    (section,) = (one for one in shown.sections if one.title == "Key")
    return [entry for one in section.blocks if isinstance(one, Key) for entry in one.entries]


def test_each_scheme_gets_its_own_line_and_its_medium(mixed):
    assert terms(mixed)[:3] == [
        ("plain", "Digital. Clients upload their updates as they are, with no protection."),
        ("loud", "Over the air. Clients shout."),
        ("silent", "Over the air. No description was given."),
    ]


def test_each_heading_and_colour_on_the_page_is_defined(mixed):
    tables = blocks(mixed, Table)
    for name in ("grid-cost", "grid-Scores on updates"):
        assert set(tables[name].header) - set(dict(terms(mixed))) <= {"Scheme", "Attack"}
    _, matrix, scale, *_ = mixed.sections[0].blocks
    used = {(row[-1].rank, row[-1].tone) for row in matrix.rows}
    assert used <= {(step.rank, step.tone) for step in scale.steps}


def test_only_a_run_with_a_radio_speaks_of_one(mixed):
    assert RADIO.search(repr(mixed))
    text = render(page({"plain": sb.load_scheme("plain")}))["report.md"].decode()
    assert not RADIO.findall(re.sub("- (<b>)?array.*", "", text))  # but for the attack's own lines


def test_a_gallery_shows_the_guess_that_needs_no_view():
    (gallery,) = blocks(
        page({"plain": sb.load_scheme("plain")}, ImageWorkload(clients=2, samples=1)), Gallery
    ).values()
    private, guess, recovered = (row.pixels.astype(float) for row in gallery.rows)
    assert gallery.rows[1].label == "guess without the view"
    assert np.abs(recovered - private).mean() < 1 < 10 < np.abs(guess - private).mean()
