import io
import zipfile

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.report.document import Gallery
from secagg_bench.report.page import document
from secagg_bench.results.measured import Measured
from secagg_bench.results.store import Entry, Store
from secagg_bench.results.table import StoredRun
from tests.experiment.helpers import TINY, untimed, updates

HIDDEN, SHOWN = "study.show_records=false", "study.show_records=true"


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


def modes(folder):
    files = [file for file in folder.rglob("*") if file.is_file() and file.stat().st_size]
    return {file.stat().st_mode & 0o777 for file in files}


@pytest.mark.slow
@pytest.mark.parametrize("hidden", [(), (HIDDEN,)], ids=["by default", "on request"])
def test_records_leave_the_folder_and_come_back(lab, images, no_figures, hidden):
    (words, secrets), out = images, lab.folder / "run"
    lab.run(*words, "out=run", "seed=1", SHOWN)  # whose cell stays in the folder
    assert "only you can read" in lab.run(*words, "out=run", SHOWN).out
    shown, table = traces(out, *secrets), lab.table()
    assert shown >= 16
    lab.run("report", "run", "out=copy", HIDDEN)
    lab.run("report", "run", "out=same")
    assert (traces(out, *secrets), traces(lab.folder / "copy", *secrets)) == (shown, 0)
    assert modes(out) == modes(lab.folder / "same") == {0o600}

    cell = Store(out).cell_path(Store(out).load_manifest().cells[0].key)
    (out / "cells/.left.partial").write_bytes(cell.read_bytes())
    (out / "figures/.left.partial").write_bytes(secrets[0])
    (out / "cells/damaged.npz").write_bytes(secrets[0])
    said = lab.run(*words, "out=run", *hidden).out
    assert "A run with study.show_records=true shows them" in said
    assert traces(out, *secrets) == 0
    assert said.startswith("0 of 1 cells")
    written = document(StoredRun.load(Store(out)))
    assert "left out" in written.summary
    assert not any(isinstance(one, Gallery) for part in written.sections for one in part.blocks)
    assert lab.run(*words, "out=run", SHOWN).out.startswith("1 of 1 cells")
    assert all(trials[0].gallery for trials in StoredRun.load(Store(out)).trials.values())
    assert untimed(lab.table()).equals(untimed(table))


@pytest.mark.slow
def test_in_one_run_only_public_data_keeps_its_gallery(lab, images, no_figures):
    words, secrets = images
    lab.write(
        "my/experiment/both.yaml",
        f"study: {{parts: {{own: [{words[0]}, {words[1]}], public: [workload=mnist]}}}}",
    )
    lab.run("--config-dir", "my", "experiment=both", *words[2:], "out=run")
    own, public = StoredRun.load(Store(lab.folder / "run")).trials.values()
    assert public[0].gallery
    assert not own[0].gallery
    assert traces(lab.folder / "run", *secrets) == 0


@pytest.mark.slow
def test_an_edited_file_that_held_records_is_named(lab, images, no_figures):
    words = *images[0], "out=run"
    lab.run(*words, SHOWN)
    lab.write("run/figures/plot.pdf", "saved again")
    for line in (words, (*words, HIDDEN), ("report", "run", HIDDEN)):
        assert "may show records: figures/plot.pdf" in lab.refuse(*line)
    (lab.folder / "run/figures/plot.pdf").unlink()
    lab.run(*words)


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("{root}/ward/u.npy", ["u.npy"]),
        ("~/ward/u.npy,../{name}/ward/b/v.npy", ["u.npy", "v.npy"]),
        ("{root}/ward/a/v.npy,{root}/ward/b/v.npy", ["a/v.npy", "b/v.npy"]),
    ],
)
def test_files_go_by_their_names_alone(lab, no_figures, monkeypatch, paths, names):
    monkeypatch.setenv("HOME", str(lab.folder))
    for seed, name in enumerate(("u.npy", "a/v.npy", "b/v.npy")):
        (lab.folder / "ward" / name).parent.mkdir(exist_ok=True)
        np.save(f"ward/{name}", updates(seed))
    path = paths.format(root=lab.folder, name=lab.folder.name)
    words = "scheme=plain", *TINY, f"workload.path={path}"
    lab.run(*words, f"out={lab.folder}/run")
    lab.run(*words, "out=shown", SHOWN)
    lab.run("report", "shown", "out=copy", HIDDEN)
    assert traces(lab.folder / "shown", b"ward")
    for folder in (lab.folder / "run", lab.folder / "copy"):
        assert not traces(folder, b"ward", lab.folder.name.encode())
        cells = Store(folder).load_manifest().cells
        assert [entry.config["workload"]["path"] for entry in cells] == names


def test_a_report_from_python_removes_the_records_that_it_finds(lab, no_figures):
    entry = Entry("earlier", "grid", {}, [], [], private=True)
    trials = [Measured({"status": "ok"}, gallery={"private": np.frombuffer(b"secret", np.uint8)})]
    Store(lab.folder / "run").save_cell(entry, trials, shown=True)
    assert traces(lab.folder / "run", b"secret")
    sb.write_report(sb.evaluate("plain", "none", updates=updates(), trials=1), "run")
    assert not traces(lab.folder / "run", b"secret")


def test_the_option_is_a_flag(lab, images):
    assert "true or false" in lab.refuse(*images[0], "study.show_records=hide")
