import io
import zipfile

import numpy as np
import pytest

from secagg_bench.report.document import Gallery
from secagg_bench.report.publish import document
from secagg_bench.results.store import Store
from secagg_bench.results.table import StoredRun
from tests.experiment.helpers import untimed

HIDDEN = "study.show_records=false"


def contents(folder):
    """Every file's bytes, with archives unpacked."""
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        yield (data := file.read_bytes())
        if zipfile.is_zipfile(io.BytesIO(data)):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                yield from map(archive.read, archive.namelist())


def traces(folder, *secrets):
    return sum(secret in data for data in contents(folder) for secret in secrets)


@pytest.fixture
def images(lab):
    pixels = np.random.default_rng(0).integers(256, size=(60, 6, 6), dtype=np.uint8)
    np.savez("images.npz", images=pixels, labels=np.arange(60) % 2)
    words = "workload=npz", "workload.path=images.npz", "workload.clients=2", "trials=1"
    return (*words, "scheme=plain", "attack=curious_server"), [one.tobytes() for one in pixels]


def test_records_leave_the_folder_and_come_back(lab, images, no_figures):
    (words, secrets), out = images, lab.folder / "run"
    lab.run(*words, "out=run", "seed=1")  # whose cell stays in the folder
    lab.run(*words, "out=run")
    shown, table = traces(out, *secrets), lab.table()
    assert shown >= 16
    lab.run("report", "run", "out=copy", HIDDEN)
    assert (traces(out, *secrets), traces(lab.folder / "copy", *secrets)) == (shown, 0)
    assert lab.run(*words, "out=run", HIDDEN).out.startswith("0 of 1 cells")
    assert traces(out, *secrets) == 0
    written = document(StoredRun.load(Store(out)))
    assert "are left out" in written.summary
    assert not any(isinstance(one, Gallery) for part in written.sections for one in part.blocks)
    assert lab.run(*words, "out=run").out.startswith("1 of 1 cells")
    assert all(trials[0].gallery for trials in StoredRun.load(Store(out)).trials.values())
    assert untimed(lab.table()).equals(untimed(table))


def test_the_option_is_a_flag(lab, images):
    assert "true or false" in lab.refuse(*images[0], "study.show_records=hide")
