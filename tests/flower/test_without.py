"""What the scheme does before it runs Flower, or without it."""

import sys
from importlib import metadata

import pytest

from secagg_bench.cli.configs import Configs
from secagg_bench.cli.grid import plan
from secagg_bench.flower import library
from tests.experiment.helpers import TINY, open_lab

lab = pytest.fixture(open_lab)


@pytest.fixture
def install(monkeypatch):
    """Pretend that this version of flwr is installed, or none."""
    real = metadata.version

    def pretend(version):
        def find(name):
            return real(name) if name != "flwr" else version or real("flwr, which is absent")

        monkeypatch.setattr(metadata, "version", find)

    monkeypatch.setattr(library, "load", library.load.__wrapped__)
    return pretend


def test_a_missing_extra_gets_the_pip_command_and_globs_leave_it_out(lab, install):
    install(None)
    assert "constraints.txt '.[flower]'" in lab.refuse("scheme=flower", *TINY)
    assert "1 of 1 cells" in lab.run("scheme=glob([flower,plain])", *TINY, "--dry-run").out


def test_a_version_that_cannot_be_driven_is_refused(lab, install, monkeypatch):
    install("1.20.0")
    monkeypatch.setitem(sys.modules, "secagg_bench.flower.driver", None)
    assert "Flower 1.20.0 cannot be driven" in lab.refuse("scheme=flower", *TINY)


def test_another_version_is_named_and_runs_its_own_cells_again(lab, install, monkeypatch):
    monkeypatch.setattr(library, "load", str)
    entries = []
    for version in ("1.41.0", "1.42.0"):
        install(version)
        entries += [job.entry for job in plan(Configs(None), ["scheme=flower,plain", *TINY]).jobs]
        assert f"flwr {version}" in entries[-2].about["scheme"]
    assert entries[0].key != entries[2].key
    assert entries[1].key == entries[3].key


def test_a_float_that_looks_like_a_count_is_refused(lab):
    assert "5 times the clients" in lab.refuse("scheme=flower", "scheme.num_shares=5.0", *TINY)
