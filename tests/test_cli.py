"""The commands, and what they say to bad input."""

import contextlib
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from secagg_bench import __version__
from secagg_bench.aggregators import SCHEMES
from secagg_bench.attacks import ATTACKS
from tests.experiment.helpers import PROBE, TINY, open_lab, run_python, updates

lab = pytest.fixture(open_lab)


def test_help_imports_nothing_heavy():
    ran = run_python([sys.executable, "-X", "importtime", "-m", "secagg_bench", "--help"])
    assert ran.returncode == 0
    assert "check-scheme" in ran.stdout
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"numpy", "torch", "hydra", "pandas"}


def test_version(lab):
    with pytest.raises(SystemExit, match="0"):
        lab.run("--version")
    assert lab.capsys.readouterr().out.strip() == __version__


@pytest.mark.parametrize(
    ("line", "start"),
    [
        (
            "scheme=ota_perturbed,secagg attack=eavesdropper workload.clients=50 out=my-run",
            "2 of 2 cells to run, into my-run\n",
        ),
        (
            "-m scheme=ota_optimized attack=eavesdropper attack.antennas=1,2,4,8,16 trials=10",
            "5 of 5 cells to run, into runs/grid-",
        ),
        ("workload=file workload.path=updates.npz", "15 of 15 cells to run, into runs/grid-"),
    ],
)
def test_a_dry_run_lists_the_cells_and_writes_nothing(lab, line, start):
    np.savez("updates.npz", updates())
    before = sorted(Path().iterdir())
    out = lab.run(*shlex.split(line), "--dry-run").out
    assert out.startswith(start)
    assert out.count("scheme=") == int(start.split()[0])
    assert sorted(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("schem=plain", "Unknown key 'schem'. Did you mean 'scheme'?"),
        ("+typo=3", "Unknown key 'typo'. Choose from: scheme,"),
        ("workload=mnist ~workload.path", "not of the form KEY=VALUE"),
        ("path=u.npy", "Did you mean 'workload.path'?"),
        ("scheme=secag", "Did you mean 'secagg'?"),
        ("experiment=smok", "Did you mean 'smoke'?"),
        ("hydra/launcher=core", "Did you mean 'cores'?"),
        ("hydra/launcher=cores hydra.launcher.njobs=2", "'njobs'"),
        ("hydra.sweep.dir=elsewhere", "out= names the folder"),
        ("scheme.sigma=1", "No chosen scheme has the option 'sigma'."),
        ("scheme=ota_perturbed scheme.sigm=1", "Did you mean 'sigma'?"),
        ("scheme=ota_perturbed scheme.sigma=1,-1", "sigma must be a finite number at least 0"),
        ("scheme=ota_perturbed scheme.sigma=nan", "sigma must not be nan"),
        ("scheme=ota_perturbed scheme.keep=${nope}", "'nope' not found"),
        ("scheme=secagg scheme.threshold=50", "from 2 to 5, not 50"),
        ("scheme=plain,secagg scheme.name=x", "would be pooled"),
        ("dropout=0.1", "Set dropout.OPTION=VALUE"),
        ("dropout.rat=0.1", "Did you mean 'rate'?"),
        ("trials=1.5", "trials must be a whole number"),
        ("trials=2,3", "cannot be swept"),
        ("threads=0", "threads must be"),
        ("seed=range(1000000000)", "more than 5,000 cells"),
        ("study.layout=comparisn", "Did you mean 'comparison'?"),
        ("workload.path=absent.npz", "absent.npz does not exist"),
        ("--config-dir absent", "absent is not a folder"),
    ],
)
def test_bad_input_stops_the_run_before_any_cell(lab, line, message):
    assert message in lab.refuse("scheme=plain", *TINY, *shlex.split(line))
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lst", "Did you mean 'list'?"),
        ("list secag", "Did you mean 'secagg'?"),
        ("report", "needs the folder"),
        ("report absent", "absent has no manifest.json"),
        ("check-scheme", "needs a scheme's name"),
        ("check-scheme plain trials=2", "only scheme.KEY=VALUE"),
        ("workload=file scheme=plain attack=none", "Add workload.path=VALUE"),
    ],
)
def test_a_command_says_what_it_lacks(lab, line, message):
    assert message in lab.refuse(*shlex.split(line))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("@dataclass(frozen=True, kw_only=True)", "", "lacks the line @dataclass"),
        ("def run_round", "def round", "must implement run_round"),
        ("import os,", "import os;;", "SyntaxError"),
        ("= 1.0", "= 1.0\n        def __post_init__(self): 1 / 0", "(probe.py, line"),
    ],
)
def test_a_mistake_in_a_plug_in_gets_one_line(lab, old, new, message):
    words = lab.plug_in("probe.Probe", PROBE.replace(old, new), options="level: 2")
    assert message in lab.refuse(*words, *TINY)


def test_list_shows_options_and_defaults_even_beside_a_broken_plug_in(lab):
    lab.plug_in("probe.Probe", PROBE)
    lab.write("my/attack/broken.yaml", "_target_: absent.Attack")
    out = lab.run("list", "--config-dir", "my").out
    assert all(f"│ {name} " in out for name in (*SCHEMES, *ATTACKS, "probe", "mnist", "smoke"))
    assert all(text in out for text in ("sigma=0.1", "level=1.0", "dropout.rate=0.0"))
    assert "Cannot be used" in out
    one = lab.run("list", "eavesdropper_array").out
    assert "antennas=16" in one
    assert "channel.fading=rayleigh" in one
    assert "secagg" not in one


def test_check_scheme_explains_a_failure(lab):
    lab.plug_in("probe.Probe", PROBE)  # whose noise is undeclared
    words = "check-scheme", "probe", "--config-dir", "my"
    out = lab.run(*words, status=1).out
    assert out.count("FAILED") == 2  # the check of its noise, and the model check
    assert "Give sb.ClearUploads its noise_variance" in out
    assert "FAILED" not in lab.run(*words, "scheme.level=0").out


def test_a_terminal_that_lacks_a_letter_still_gets_the_summary(lab):
    with Path("terminal").open("w", encoding="cp1252") as file, contextlib.redirect_stdout(file):
        lab.run("scheme=plain", *TINY)
    assert b"?200.0 dB" in Path("terminal").read_bytes()
