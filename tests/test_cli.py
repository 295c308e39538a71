"""The commands, and what they say to bad input."""

import contextlib
import json
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from secagg_bench import __version__
from secagg_bench.attacks import ATTACKS
from secagg_bench.experiment.schemes import SCHEMES
from tests.experiment.helpers import PROBE, TINY, open_lab, run_python, skip_figures, updates

lab = pytest.fixture(open_lab)
no_figures = pytest.fixture(skip_figures)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "status", "said", "unwanted"),
    [
        ("--help", 0, "check-scheme", {"numpy", "hydra"}),
        ("list", 0, "secagg_dp", set()),
        ("scheme=plain,ota_perturbed scheme.sigma=-1", 2, "sigma must be", set()),
    ],
)
def test_quick_commands_import_nothing_heavy(line, status, said, unwanted):
    ran = run_python([sys.executable, "-X", "importtime", "-m", "secagg_bench", *line.split()])
    assert ran.returncode == status
    assert said in ran.stdout + ran.stderr
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"torch", "sklearn", "matplotlib", "pandas", "scipy.stats", *unwanted}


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
            "scheme=ota_optimized attack=eavesdropper attack.antennas=1,2,4,8,16 trials=10",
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
        ("seed=range(0,5,0)", "Cannot sweep seed=range(0,5,0)"),
        ("dropout.rate=range(0,0.5,0.0)", "Cannot sweep dropout.rate="),
        ("out=~nobodyhere/x", "no home folder ~nobodyhere"),
        ("--config-dir ~nobodyhere", "no home folder ~nobodyhere"),
        ("workload.path=~nobodyhere/u.npy", "home"),
        ("--multirun", "unrecognized arguments: --multirun"),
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
        ("report ~nobodyhere/x", "no home folder ~nobodyhere"),
        ("report run out=~nobodyhere/x", "no home folder ~nobodyhere"),
        ("report run --dry-run", "--dry-run is for a grid"),
        ("gate ~nobodyhere/x", "no home folder ~nobodyhere"),
        ("gate run junit=~nobodyhere/x", "no home folder ~nobodyhere"),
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_check_scheme_explains_a_failure(lab):
    lab.plug_in("probe.Probe", PROBE)  # whose noise is undeclared
    words = "check-scheme", "probe", "--config-dir", "my"
    out = lab.run(*words, status=1).out
    assert out.count("FAILED") == 2  # the check of its noise, and the model check
    assert "Give sb.ClearUploads its noise_variance" in out
    assert "FAILED" not in lab.run(*words, "scheme.level=0").out


def test_a_terminal_that_lacks_a_letter_still_gets_the_summary(lab, no_figures):
    with Path("terminal").open("w", encoding="cp1252") as file, contextlib.redirect_stdout(file):
        lab.run("scheme=plain", *TINY)
    assert b"?200.0 dB" in Path("terminal").read_bytes()


@pytest.mark.parametrize(
    ("code", "shown"),
    [("\x1b[2J", r"\x1b[2J"), ("\x9b2J", r"\x9b2J"), ("\r", r"\r"), ("\u202e", r"\u202e")],
)
def test_control_codes_reach_the_terminal_escaped(lab, code, shown):
    np.savez(f"a{code}.npz", **{f"b{code}": updates(), "c": updates(1)})
    words = "scheme=plain", *TINY, f"workload.path=a{code}.npz"
    lab.write("my/experiment/mine.yaml", f"study: {{title: {json.dumps(f'a{code}')}}}")
    for text in (
        lab.refuse(*words),
        lab.refuse("report", f"a{code}"),
        lab.refuse(f"--a{code}"),
        lab.run(*words, "workload.key=c", "--dry-run").out,
        lab.run("list", "mine", "--config-dir", "my").out,
    ):
        assert code not in text
        assert f"a{shown}" in text or code == "\r"  # which a table leaves out


@pytest.mark.parametrize("mistake", ["max.nonesuch=1", "max.mean_nmse_db=low", "another"])
def test_a_gate_that_ends_in_an_error_leaves_no_file_that_passes(lab, no_figures, mistake):
    lab.run("scheme=secagg", *TINY)
    words = "gate", "run", "max.mean_nmse_db=-20"
    lab.run(*words, "junit=g.xml")
    assert 'failures="0"' in Path("g.xml").read_text()
    lab.refuse(*words, mistake, "junit=g.xml")
    assert not Path("g.xml").exists()


def test_a_grid_in_which_no_cell_applies_says_why_and_is_bad_input(lab, no_figures):
    for _ in ("computed", "stored"):
        said = lab.refuse("scheme=secagg", *TINY, "attack=imprint")
        assert f"No cell applies. {lab.table()['reason'][0]}" in said
    lab.run("scheme=secagg", *TINY, "attack=imprint,none")
