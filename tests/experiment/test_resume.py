"""Long sweeps: whatever stops a run, the same command finishes it, and nothing stale is served."""

import errno
import signal
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from secagg_bench.results import store
from tests.experiment.helpers import FILE, PROBE, TINY, untimed, updates

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.mark.slow
def test_a_run_stopped_in_every_way_ends_like_an_unbroken_one(lab, monkeypatch):
    words = lab.probe()
    lab.run(*words, "out=unbroken")
    lab.computed()

    lab.write("fault.py", "os.kill(os.getpid(), signal.SIGKILL)")
    assert lab.spawn(*words).returncode == -signal.SIGKILL
    assert lab.computed() == [1, 2]

    lab.write("fault.py", "raise KeyboardInterrupt")
    assert "same command" in lab.run(*words, status=130).err
    assert lab.computed() == [2]
    assert "no results yet: 2" in lab.run("report", "run").out
    assert set(lab.table()["scheme.level"]) == {1}

    Path("fault.py").unlink()
    with monkeypatch.context() as full:

        def no_space(descriptor):
            if Path("rounds.log").exists():
                raise OSError(errno.ENOSPC, "No space left on device")

        full.setattr("os.fsync", no_space)
        assert "No space left on device" in lab.run(*words, status=1).err
    assert lab.computed() == [2]  # it did not go on to a cell that it could not store
    assert not list(Path("run").rglob("*.partial"))

    lab.run(*words)
    assert lab.computed() == [2, 3]
    assert_frame_equal(untimed(lab.table()), untimed(lab.table("unbroken")), check_exact=True)


def test_a_failing_cell_is_a_row_and_is_tried_again(lab):
    words = lab.probe()
    lab.write("fault.py", "1 / 0")
    assert "ZeroDivisionError" in lab.run(*words, status=1).err
    table = lab.table()
    assert list(table["status"]) == ["ok", "ok", "failed", "failed", "ok", "ok"]
    assert "ZeroDivisionError" in table["reason"][2]
    assert Path("run/report.html").exists()
    assert lab.computed() == [1, 2, 3]

    Path("fault.py").unlink()
    lab.run(*words)
    assert lab.computed() == [2]


def test_only_new_and_damaged_cells_are_computed(lab):
    lab.run(*lab.probe("1,2"))
    first = lab.table()
    lab.computed()
    run = store.Store(Path("run"))
    cell = run.cell_path(run.load_manifest().cells[0].key)
    cell.write_bytes(cell.read_bytes()[:-30])
    lab.run(*lab.probe("1,2.0,3"))
    assert lab.computed() == [1, 3]
    assert list(lab.table()["mean_nmse_db"][:4]) == list(first["mean_nmse_db"])


LAZY = PROBE.replace(
    "level: float = 1.0",
    """level: float = 1.0
        codebook: str = "codebook.txt"

        def unused(self):
            from kit import inner""",
)


@pytest.mark.parametrize(
    "file", ["u.npy", "my/probe.py", "my/kit/inner.py", "my/kit/deep.py", "codebook.txt"]
)
def test_a_changed_input_is_never_served_from_the_store(lab, file):
    words = *lab.plug_in("probe.Probe", LAZY), *TINY
    lab.write("my/kit/__init__.py", "")
    lab.write("my/kit/inner.py", "from . import deep")
    for name in ("my/kit/deep.py", "my/kit/unrelated.py", "codebook.txt"):
        lab.write(name, "")
    lab.run(*words)
    if file == "u.npy":
        lab.write("my/kit/unrelated.py", "x = 1")
        assert lab.run(*words, "--dry-run").out.startswith("0 of 1 ")
        np.save(file, updates(seed=1))
    else:
        lab.write(file, Path(file).read_text() + "\n# edited\n")
    assert lab.run(*words, "--dry-run").out.startswith("1 of 1 ")


def test_an_input_that_changes_during_the_run_fails_the_cells_after_it(lab):
    lab.write("fault.py", "import numpy; numpy.save('u.npy', numpy.ones((5, 60)))")
    assert "is not what it was" in lab.run(*lab.probe(), status=1).err
    assert list(lab.table()["status"][::2]) == ["ok", "failed", "failed"]


def test_a_config_that_breaks_during_the_run_does_not_stop_it(lab):
    lab.write("fault.py", "Path('my/scheme/probe.yaml').write_text('[')")
    lab.run(*lab.probe())
    assert lab.computed() == [1, 2, 3]


def test_controls_follow_the_options_of_an_attack_that_is_no_dataclass(lab):
    source = """
        import secagg_bench as sb

        class Scaled(sb.Attack):
            def __init__(self, gain: float = 1.0):
                super().__init__()
                self.gain = gain

            def infer(self, evidence, rng):
                return sb.Inference(clients=self.gain * super().infer(evidence, rng).clients)
    """
    attack = lab.plug_in("scaled.Scaled", source, "attack")
    lab.run(*attack, *FILE, "scheme=plain", "attack.gain=0.5,0.9", "trials=1", "out=run")
    assert list(lab.table()["client_nmse_plain_db"]) == pytest.approx([-6.02, -20], abs=0.01)
