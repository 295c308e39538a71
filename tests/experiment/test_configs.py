"""The shipped configs, and the user's."""

import codecs
import json
import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from omegaconf import OmegaConf

from secagg_bench.attacks import ATTACKS
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import defaults_of
from secagg_bench.cli.configs import Configs, cell_config
from secagg_bench.cli.folder import BUILT_IN
from secagg_bench.cli.grid import plan
from secagg_bench.experiment.cell import GROUPS, build, locate
from secagg_bench.experiment.schemes import SCHEMES
from secagg_bench.federation.settings import Dropout, Federation
from secagg_bench.report.studies import LAYOUTS
from tests.experiment.helpers import FILE, PROBE, ROOT, TINY, compose_once, updates
from tests.helpers import OWN_SCHEMES


def shipped(*groups):
    files = [file for group in groups for file in sorted((BUILT_IN / group).glob("*.yaml"))]
    return [(file.parent.relative_to(BUILT_IN).as_posix(), file.stem) for file in files]


@pytest.fixture(scope="module")
def configs():
    with pytest.MonkeyPatch.context() as patch:
        compose_once(patch)
        yield Configs(None)


@pytest.mark.parametrize(("group", "name"), shipped(*GROUPS))
def test_a_shipped_config_builds_with_every_default_on_record(configs, group, name):
    options = {f"{group}.path": "x"} if name in ("file", "idx", "npz", "folder", "table") else {}
    options |= {"workload.source": "x"} if name == "torch" else {}
    cell = cell_config(configs.choose([], {group: name}), dict.fromkeys(GROUPS, name), options)
    assert isinstance(build(group, cell[group]), GROUPS[group])
    assert set(defaults_of(locate(group, cell[group]))) <= set(cell[group])
    if group in ("workload", "measure"):  # sb.evaluate reads these without Hydra
        assert "defaults" not in yaml.safe_load((BUILT_IN / group / f"{name}.yaml").read_bytes())
    assert cell["dropout"] == defaults_of(Dropout)
    assert cell["federation"] == defaults_of(Federation)


def test_options_that_no_yaml_lists_can_be_swept_interpolated_and_explained(lab, no_figures):
    declared = "sb.Aggregator, Options):\n        gain: float = option(3.0, 'Of the amplifier.')"
    source = "\n    from secagg_bench.base.options import Options, option" + PROBE
    lab.plug_in("probe.Probe", source.replace("sb.Aggregator):", declared))
    part = "[scheme=probe, 'scheme.gain=4,5', 'seed=${federation.group_size}']"
    lab.write("my/experiment/mine.yaml", f"study: {{parts: {{a: {part}}}}}")
    assert re.search(
        r"gain=3.0 +Of the amplifier", lab.run("--config-dir", "my", "scheme=probe", "-h").out
    )
    lab.write("my/scheme/probe.yaml", "_target_: probe.Probe\nlevel: ${.gain}")
    out = lab.run("--config-dir", "my", "experiment=mine", "scheme.name=x", *TINY).out
    cells = json.loads(Path("run/manifest.json").read_text())["cells"]
    assert out.startswith("2 of 2 ")
    assert [(one["config"]["scheme"]["level"], one["config"]["seed"]) for one in cells] == [
        (4, 1),
        (5, 1),
    ]


def test_composing_without_hydras_own_keys_changes_no_other(lab):
    lab.write("my/experiment/mine.yaml", STUDY + "attack: {antennas: 3}")
    lab.write("my/attack/mine.yaml", "defaults: [eavesdropper, _self_]\nrounds: ${trials}")
    configs = Configs(Path("my"))
    for words in (["experiment=mine", "attack=mine", "++study.workers=3"], ["scheme=ota_dp"]):
        whole = OmegaConf.to_container(configs.compose(words))
        assert configs.plain(words) == {key: whole[key] for key in whole if key != "hydra"}


@pytest.mark.parametrize(("group", "registry"), [("scheme", SCHEMES), ("attack", ATTACKS)])
def test_python_and_the_command_line_share_their_names(configs, group, registry):
    names = configs.choices(group)
    assert {name: locate(group, configs.group(group, name)) for name in names} == registry


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for _, name in shipped("experiment") if not (ROOT / "reports" / name).exists()]
)
def test_an_experiment_without_a_committed_report_plans(configs, name):
    grid = plan(configs, [f"experiment={name}"])
    assert {job.entry.part for job in grid.jobs} == set(grid.config.study.parts)
    assert grid.config.study.layout in LAYOUTS
    assert grid.out == Path("runs", name)


@pytest.mark.parametrize(("group", "name"), shipped("hydra/launcher"))
def test_every_launcher_composes(configs, group, name):
    grid = plan(configs, [f"{group}={name}", "scheme=plain", "attack=none"])
    assert grid.config.hydra.launcher._target_.startswith("hydra_plugins.")


def settings(configs, words, *keys):
    jobs = plan(configs, words).jobs
    return [tuple(job.entry.config[key[0]].get(key[1]) for key in keys) for job in jobs]


def test_an_option_applies_to_the_schemes_that_have_it(lab, configs):
    words = ["scheme=plain,ota_perturbed", "scheme.sigma=1,2,2.0", *TINY]
    found = settings(configs, words, ("scheme", "name"), ("scheme", "sigma"))
    assert found == [("plain", None), ("ota_perturbed", 1), ("ota_perturbed", 2)]


@pytest.mark.slow
def test_glob_finds_the_schemes_and_nothing_else(lab, configs):
    found = settings(configs, ["scheme=glob(*)", "attack=none"], ("scheme", "name"))
    assert set(OWN_SCHEMES) <= {name for (name,) in found} <= set(SCHEMES)


def test_the_command_line_replaces_a_studys_choices_and_their_options(lab, configs):
    jobs = plan(configs, ["experiment=default", "scheme=plain", *TINY]).jobs
    assert len({job.entry.key for job in jobs}) == 6  # one sets a federation's option, two poison


def test_whole_numbers_may_be_written_with_an_exponent(lab, configs):
    words = ["scheme=plain", "attack=none", "workload.samples=1"]
    typed, plain = (
        plan(configs, [*words, f"workload.clients={count}", f"trials={count}", f"seed={count}"])
        for count in ("1e3", "1000")
    )
    config = typed.jobs[0].entry.config
    assert repr([build("workload", config["workload"]).clients, config["trials"]]) == "[1000, 1000]"
    assert typed.jobs[0].entry.key == plain.jobs[0].entry.key


@pytest.mark.parametrize(
    "name", ["é (1), b.npy", "[a].npy", "it's=50%.npy", "${x}.npy", "a\\${b}\\c.npy", "'a.npy"]
)
def test_paths_need_no_quoting(lab, configs, name):
    np.save(name, updates())
    grid = plan(configs, ["scheme=plain", *TINY, f"workload.path={name}", f"out={name}.out"])
    assert [job.entry.config["workload"]["path"] for job in grid.jobs] == [name]
    assert grid.out == Path(f"{name}.out")


def test_commas_sweep_over_files(lab, configs):
    np.save("é 2.npy", updates(1))
    words = ["scheme=plain", *TINY, "workload.path=u.npy,é 2.npy"]
    assert settings(configs, words, ("workload", "path")) == [("u.npy",), ("é 2.npy",)]


STUDY = """\
# @package _global_
defaults:
  - override /scheme: secagg
trials: 7
study:
  title: Étude
"""


@pytest.mark.parametrize(
    "raw",
    [
        codecs.BOM_UTF8 + STUDY.replace("\n", "\r\n").encode(),
        STUDY.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + STUDY.encode("utf-16-be"),
        STUDY.partition("\n")[2].encode(),
    ],
    ids=["bom-crlf", "utf-16", "utf-16-be", "no-package-line"],
)
def test_a_study_is_read_as_editors_save_it(lab, raw):
    Path("my é (1)/experiment").mkdir(parents=True)
    Path("my é (1)/experiment/mine.yaml").write_bytes(raw)
    grid = plan(Configs(Path("my é (1)")), ["experiment=mine", *FILE])
    cells = [(job.entry.config["scheme"]["name"], job.entry.config["trials"]) for job in grid.jobs]
    assert (grid.config.study.title, cells) == ("Étude", [("secagg", 7)])


def test_a_study_may_sweep_in_hydras_own_way(lab):
    lab.write("my/experiment/mine.yaml", "hydra: {sweeper: {params: {seed: 'range(3)'}}}")
    jobs = plan(Configs(Path("my")), ["experiment=mine", *FILE]).jobs
    assert [job.entry.config["seed"] for job in jobs] == [0, 1, 2]


def test_a_scheme_may_set_keys_outside_its_group(lab):
    text = "---\n# @package _global_\nscheme: {_target_: secagg_bench.OverTheAir}\nseed: 5"
    lab.write("my/scheme/mine.yaml", text)
    words = ["scheme=plain,mine", "attack=eavesdropper", *FILE]
    assert [job.entry.config["seed"] for job in plan(Configs(Path("my")), words).jobs] == [0, 5]


MINE = "scheme=mine"


@pytest.mark.parametrize(
    ("file", "content", "word", "message"),
    [
        ("scheme/secagg.yaml", b"bits: 8", "scheme=secagg", "hidden by the built-in"),
        ("scheme/mine.yml", b"a: 1", MINE, "Rename it to end in .yaml"),
        ("mine.yaml", b"a: 1", MINE, "keep it as DIR/scheme/mine.yaml"),
        ("scheme/mine.yaml", "# caf\xe9\n".encode("cp1252"), MINE, "mine.yaml is not Unicode"),
        ("scheme/mine.yaml", b"a: 1\n\tb: 2", MINE, "mine.yaml is not valid YAML"),
        ("scheme/mine.yaml", b"a: 1\na: 2", MINE, "duplicate key a"),
        ("scheme/mine.yaml", b"- a", MINE, "`key: value`"),
        ("scheme/mine.yaml", b"", MINE, "needs a line such as `_target_"),
        ("scheme/mine.yaml", b"_target_: absent.Mine", MINE, "No module named 'absent'"),
        ("scheme/mine.yaml", b"_target_: json.JSONDecoder", MINE, "subclass of Aggregator"),
        ("scheme/mine.yaml", b"defaults: [secagg, _self_]\nbit: 8", MINE, "Did you mean 'bits'"),
        ("scheme/mine.yaml", b"defaults: [secag]", MINE, "scheme/secag"),
        ("experiment/mine.yaml", b"trails: 2", "experiment=mine", "Did you mean 'trials'"),
        ("experiment/mine.yaml", b"study: {part: {}}", "experiment=mine", "'study.parts'"),
        ("experiment/mine.yaml", b"study: {parts: {a: x=1}}", "experiment=mine", "a list of"),
        ("experiment/mine.yaml", b"study: {parts: {a: [out=b]}}", "experiment=mine", "whole run"),
    ],
)
def test_a_mistake_in_the_users_folder_gets_one_line(lab, file, content, word, message):
    Path("my", file).parent.mkdir(parents=True)
    Path("my", file).write_bytes(content)
    assert message in lab.refuse("--config-dir", "my", word, *TINY)


def test_a_plug_in_may_live_in_the_working_directory_and_have_any_name(lab):
    lab.write("probe.py", PROBE)
    lab.write("my/scheme/é (2).yaml", "_target_: probe.Probe")
    ran = lab.run("--config-dir", "my", "scheme=é (2)", "scheme.level=1,2", *TINY, "--dry-run")
    assert ran.out.startswith("2 of 2 ")


def test_a_missing_extra_is_named(configs, monkeypatch):
    monkeypatch.setattr(configs, "choices", lambda group: [])
    with pytest.raises(InputError, match=re.escape("pip install -c constraints.txt '.[slurm]'")):
        configs.check_choice("hydra/launcher", "submitit_local")
