"""From the words of the command line and a study's parts to the planner's sweeps and configs."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, ListConfig

from secagg_bench.base.checks import check_choice, check_count, suggest, user_path
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import help_of, whole
from secagg_bench.cli.configs import (
    CELL_KEYS,
    RUN_KEYS,
    Configs,
    cell_config,
    plain_errors,
    with_defaults,
)
from secagg_bench.cli.overrides import Sweep, parse, value_of
from secagg_bench.experiment.cell import GROUPS, SETTINGS, locate
from secagg_bench.experiment.planner import Job, Request, plan_jobs
from secagg_bench.report.studies import LAYOUTS
from secagg_bench.results.provenance import digest
from secagg_bench.workloads.options import check_device

# Keys that leave the default experiment whole. Any other asks for a plain grid.
INCIDENTAL = ("trials", "seed", "out", "device", "threads", "score")
# Options that may name a class of the user's, which takes any options.
PLUG_INS = ("workload.model", "workload.source", "scheme.rule", "scheme.client_step")
STUDY_KEYS = ("title", "layout", "control", "parts", "show_records", "workers")


@dataclass(frozen=True)
class Grid:
    jobs: Sequence[Job]
    config: DictConfig  # of the run as a whole, with the launcher's
    out: Path
    threads: int
    reshaped: bool  # the command line changed a sweep, or chose other schemes, attacks or measures
    own: bool  # the user's, and not a built-in study as it stands


def plan(configs: Configs, arguments: Sequence[str]) -> Grid:
    given = parse(configs, arguments)
    grid_given = any(key not in INCIDENTAL and not _steers(key) for key in given)
    given.setdefault("experiment", ["grid" if grid_given else "default"])
    steering = {key: given.pop(key) for key in list(given) if _steers(key)}
    added = {argument[1:].partition("=")[0] for argument in arguments if argument.startswith("+")}
    shared = [_steer(configs, key, values, key in added) for key, values in steering.items()]
    with plain_errors():
        config = with_defaults(configs.compose(shared))
        threads, out = whole(config.threads), config.out
        parts = {name: parse(configs, part) for name, part in _parts(config).items()}
        check_count("threads", threads)
        _check_study(config.study)
    own_parts = dict(parts)
    for name, part in parts.items():
        if steered := [key for key in part if _steers(key)]:
            raise InputError(
                f"The part {name!r} cannot set {steered[0]}, which is the whole run's."
            )
        parts[name] = part | given
        if len(parts[name].get("trials", ())) > 1:
            raise InputError("trials cannot be swept: more trials repeat the first ones.")
        if len(parts[name].get("score", ())) > 1:
            raise InputError("score cannot be swept. Declare all the columns in one score.")

    experiment = config.hydra.runtime.choices.experiment
    out = out or f"runs/{experiment}" + (f"-{digest(given)[:8]}" if given else "")
    for_cells = [one for one in shared if not one.lstrip("+").startswith("hydra")]
    out, composer = user_path(str(out)), _Composer(configs, config, for_cells)
    composer.check_keys(parts, given)
    jobs = plan_jobs(parts, composer.request, config.study.control)
    # A cluster's GPUs are on its workers, which check for themselves.
    here = "Slurm" not in config.hydra.launcher._target_
    for device in {str(job.entry.config["device"]) for job in jobs}:
        check_device(device, here)
    swept = {key for part in own_parts.values() for key, values in part.items() if values[1:]}
    reshaped = any(
        key in ("scheme", "attack", "measure", "poison", *swept)
        or (len(values) > 1 and key != "seed")
        for key, values in given.items()
    )
    built_in = resources.files("secagg_bench.conf").joinpath(f"experiment/{experiment}.yaml")
    own = grid_given or reshaped or experiment == "grid" or not built_in.is_file()
    return Grid(jobs, config, out, threads, reshaped, own)


def _steers(key: str) -> bool:
    return key.startswith(("hydra/", "hydra.")) or key.partition(".")[0] in RUN_KEYS


def _steer(configs: Configs, key: str, values: list[str], added: bool) -> str:
    """The override for a key that concerns the run as a whole."""
    if len(values) > 1:
        raise InputError(f"{key} cannot be swept. Give one value.")
    if key.startswith(("hydra.run", "hydra.sweep.", "hydra/sweeper", "hydra.job.chdir")):
        raise InputError(f"{key} is not supported. Commas sweep a key, and out= names the folder.")
    if key in ("experiment", "hydra/launcher"):
        configs.check_choice(key, str(value_of(values[0])))
    elif not key.startswith(("hydra", "study.parts.")):
        check_choice("key", key, ("out", "threads", *(f"study.{one}" for one in STUDY_KEYS)))
    is_new = key.startswith("study.") or (added and key.startswith("hydra."))
    return f"{'++' if is_new else ''}{key}={values[0]}"


def _check_study(study: DictConfig) -> None:
    for key in study:
        check_choice("key", f"study.{key!s}", (f"study.{one}" for one in STUDY_KEYS))
    check_choice("study.layout", study.layout, LAYOUTS)
    check_count("study.workers", study.workers)
    if not isinstance(study.show_records, bool | None):
        raise InputError(f"study.show_records must be true or false, not {study.show_records!r}.")


def _parts(config: DictConfig) -> dict[str, list[str]]:
    parts = config.study.parts or DictConfig({"grid": []})
    if not (
        isinstance(parts, DictConfig) and all(isinstance(one, ListConfig) for one in parts.values())
    ):
        raise InputError("study.parts must give each part's name a list of KEY=VALUE lines.")
    shared = config.hydra.sweeper.params or {}

    def with_shared(part: Sequence[str]) -> list[str]:
        """The options that go with a shared choice lapse in a part that makes its own."""
        swapped = {str(line).partition("=")[0] for line in part}.intersection(shared, GROUPS)
        kept = [key for key in shared if key.partition(".")[0] not in swapped]
        return [*(f"{key}={shared[key]}" for key in kept), *part]

    return {str(name): with_shared(part) for name, part in parts.items()}


class _Composer:
    """Each cell's config. An option such as `scheme.sigma` applies to the schemes that have it."""

    def __init__(self, configs: Configs, config: DictConfig, shared: list[str]) -> None:
        self._configs, self._config, self._shared = configs, config, shared
        self._owners: dict[tuple[str, str, str], str] = {}
        self._known: dict[tuple[str, str | None], list[str]] = {}

    def request(self, part: str, combination: dict[str, str]) -> Request:
        setting = dict(self._applicable(combination))
        options = {key: value_of(text) for key, text in setting.items()}
        chosen = {group: str(options.pop(group)) for group in GROUPS if group in options}
        names = {group: self._config.hydra.runtime.choices[group] for group in GROUPS} | chosen
        config = cell_config(self._configs.choose(self._shared, chosen), names, options)
        for group in GROUPS:
            name, choice = config[group]["name"], names[group]
            if (owner := self._owners.setdefault((part, group, name), choice)) != choice:
                raise InputError(
                    f"The {group}s {owner} and {choice} are both named {name!r}, so their results "
                    "would be pooled. Give each its own name."
                )
        return Request(config, setting)

    def _options(self, group: str, text: str | None) -> list[str]:
        if (group, text) not in self._known:
            paths = help_of(locate(group, self._chosen(group, text)))
            self._known[group, text] = [f"{group}.{path}" for path in (*paths, "name")]
        return self._known[group, text]

    def _chosen(self, group: str, text: str | None) -> dict[str, Any]:
        if text is None:
            return dict(self._configs.choose(self._shared, {}).get(group) or {})
        return self._configs.group(group, str(value_of(text)), self._shared)

    def _applicable(self, setting: dict[str, str]) -> Iterator[tuple[str, str]]:
        for key, value in setting.items():
            group, dot, _ = key.partition(".")
            if not (dot and group in GROUPS) or _among(
                key, self._options(group, setting.get(group))
            ):
                yield key, value

    def check_keys(self, parts: Mapping[str, Sweep], given: Sweep) -> None:
        """Every key must mean something to at least one cell."""
        known: dict[str, list[str]] = {}
        for part, sweep in parts.items():
            known[part] = [*CELL_KEYS, *RUN_KEYS]
            for node, kind in SETTINGS.items():
                known[part] += [f"{node}.{key}" for key in help_of(kind)]
            for group in GROUPS:
                names: Sequence[str | None] = sweep.get(group) or [None]
                known[part] += [key for name in names for key in self._options(group, name)]
        anywhere = list(dict.fromkeys(itertools.chain(*known.values())))
        for part, sweep in parts.items():
            for key in sweep:
                group, _, option = key.partition(".")
                # A study's options lapse where the command line swaps their owner for another.
                lapses = group in given and key not in given
                if lapses or _among(key, anywhere if key in given else known[part]):
                    continue
                own = [one.partition(".")[2] for one in anywhere if one.startswith(f"{group}.")]
                if own:
                    owner = f"No chosen {group} has the" if group in GROUPS else f"{group} has no"
                    hint = suggest(option, own) if own != ["name"] else "See secagg-bench list."
                    raise InputError(f"{owner} option {option!r}. {hint}")
                # People leave out the group, as in clients=50.
                full = [one for one in anywhere if one.endswith(f".{key}")]
                hint = (
                    f"Did you mean {full[0]!r}?"
                    if full
                    else suggest(key, anywhere, CELL_KEYS + RUN_KEYS)
                )
                raise InputError(f"Unknown key {key!r}. {hint}")


def _among(key: str, known: Sequence[str]) -> bool:
    return next((one for one in PLUG_INS if key.startswith(f"{one}.")), key) in known
