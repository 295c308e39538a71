"""A user's empty folder, and the command line run in it."""

import importlib
import os
import pickle
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from secagg_bench.cli import main
from secagg_bench.cli.configs import Configs
from secagg_bench.report.document import Document, Section

ROOT = Path(__file__).parents[2]
FILE = ("workload=file", "workload.path=u.npy")
TINY = (*FILE, "attack=none", "trials=2", "out=run")

# Logs each round, and misbehaves at level 2 while a file tells it how.
PROBE = """
    import os, signal, time
    from dataclasses import dataclass
    from pathlib import Path
    import secagg_bench as sb

    @dataclass(frozen=True, kw_only=True)
    class Probe(sb.Aggregator):
        level: float = 1.0

        def run_round(self, round):
            with open("rounds.log", "a") as log:
                print(self.level, file=log)
            if self.level == 2 and Path("fault.py").exists():
                exec(Path("fault.py").read_text())
            senders = round.senders()
            uploads = round.rng("noise").normal(round.updates[senders], 0.01 * self.level)
            transcript = sb.ClearUploads(tuple(senders), uploads)
            return sb.Outcome(round.mean_of(uploads, senders), transcript)
"""


def updates(seed=0, clients=5, dimension=60):
    values = np.zeros((clients, dimension), np.float32)
    values[:, :4] = np.random.default_rng(seed).normal(0.2, 0.2, (clients, 4))
    return values


def untimed(table):
    return table.drop(columns=[column for column in table if column.endswith("seconds")])


@dataclass
class Ran:
    status: int
    out: str
    err: str


@dataclass
class Lab:
    folder: Path
    capsys: object

    def run(self, *words, status=0):
        """Run the command line in this process, which then forgets the user's modules."""
        path, before = list(sys.path), set(sys.modules)
        importlib.invalidate_caches()
        try:
            returned = main([str(word) for word in words])
        finally:
            for name in set(sys.modules) - before:
                file = Path(vars(sys.modules[name]).get("__file__") or "/")
                if file.is_relative_to(self.folder):
                    del sys.modules[name]
            sys.path[:] = path
        ran = Ran(returned, *self.capsys.readouterr())
        assert ran.status == status, ran
        return ran

    def refuse(self, *words):
        """The one line with which bad input is turned away."""
        ran = self.run(*words, status=2)
        assert ran.err.count("\n") == 1, ran.err
        return ran.err

    def spawn(self, *words, **options):
        """The same in a process of its own."""
        command = [sys.executable, "-m", "secagg_bench", *words]
        return run_python(command, cwd=self.folder, **options)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def plug_in(self, target, source, group="scheme", options=""):
        """Write a module and its config, and return the words that choose it."""
        module = target.rpartition(".")[0]
        self.write(f"my/{module}.py", source)
        self.write(f"my/{group}/{module}.yaml", f"_target_: {target}\n{options}")
        return "--config-dir", "my", f"{group}={module}"

    def probe(self, levels="1,2,3"):
        return *self.plug_in("probe.Probe", PROBE), f"scheme.level={levels}", *TINY

    def computed(self):
        """The probe's levels that ran since the last call."""
        log = self.folder / "rounds.log"
        levels = sorted(set(map(float, log.read_text().split()))) if log.exists() else []
        log.unlink(missing_ok=True)
        return levels

    def table(self, out="run"):
        return pd.read_csv(self.folder / out / "results.csv")


def run_python(command, **options):
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    env = os.environ | {"PYTHONPATH": paths}
    return subprocess.run(command, capture_output=True, text=True, timeout=120, env=env, **options)


def once(compose):
    """Hydra is slow to compose a config, and most tests ask for the same few."""
    composed = {}

    def remembered(configs, overrides):
        own = sorted(configs._folder.rglob("*.yaml")) if configs._folder else []
        key = *overrides, *((file, file.read_bytes()) for file in own)
        if key not in composed:
            composed[key] = pickle.dumps(compose(configs, overrides))
        return pickle.loads(composed[key])

    return remembered


def compose_once(patch, compose=once(Configs.compose), plain=once(Configs.plain)):  # noqa: B008
    patch.setattr(Configs, "compose", compose)
    patch.setattr(Configs, "plain", plain)


def open_lab(tmp_path, monkeypatch, capsys):
    compose_once(monkeypatch)
    monkeypatch.chdir(tmp_path)
    # Python would take a file that is edited within a second, at the same size, for unchanged.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    np.save("u.npy", updates())
    return Lab(tmp_path, capsys)


def skip_figures(monkeypatch):
    """Drawing takes most of a tiny run's time. The report is still composed."""
    pages = {"report.html": b"page", "report.md": b"page", "figures/plot.pdf": b"plot"}
    monkeypatch.setattr("secagg_bench.report.publish.render", lambda document: pages)


def skip_report(monkeypatch):
    """For tests of running and storing, which read only results.csv."""
    skip_figures(monkeypatch)
    empty = Document("", "", [Section("", [])])
    monkeypatch.setattr("secagg_bench.report.publish.document", lambda results: empty)
