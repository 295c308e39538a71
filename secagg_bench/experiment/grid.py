"""From the command line to a list of checked cells, before any of them runs."""

import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig

from secagg_bench.checks import check_choice, check_count, suggest
from secagg_bench.errors import InputError
from secagg_bench.experiment.cell import GROUPS, Cell, locate
from secagg_bench.experiment.configs import CELL_KEYS, RUN_KEYS, Configs, cell_config
from secagg_bench.experiment.keys import cell_key, digest
from secagg_bench.experiment.store import Entry
from secagg_bench.options import option_paths
from secagg_bench.workloads.base import Size

MAX_CELLS = 5000
PATH_KEYS = ("out", "workload.path", "workload.counts")
# Keys that leave the default experiment whole. Any other asks for a plain grid.
INCIDENTAL = ("trials", "seed", "out", "device", "threads")

Sweep = dict[str, list[str]]  # each key's values, in Hydra's syntax


@dataclass(frozen=True)
class Job:
    entry: Entry
    overrides: tuple[str, ...]
    fingerprint: str  # of the workload's files when the run was planned


@dataclass(frozen=True)
class Grid:
    jobs: Sequence[Job]
    config: DictConfig  # of the run as a whole, with the launcher's
    out: Path


def plan(configs: Configs, arguments: Sequence[str]) -> Grid:
    given = parse(configs, arguments)
    grid_given = any(key not in INCIDENTAL and not _is_hydras(key) for key in given)
    given.setdefault("experiment", ["grid" if grid_given else "default"])
    steering = {
        key: given.pop(key)
        for key in list(given)
        if _is_hydras(key) or key.partition(".")[0] in RUN_KEYS
    }
    for key, values in steering.items():
        if len(values) > 1:
            raise InputError(f"{key} cannot be swept. Give one value.")
    for group in ("experiment", "hydra/launcher"):
        if group in steering:
            check_choice(group, steering[group][0], configs.choices(group))
    shared = [_override(key, values[0]) for key, values in steering.items()]
    config = configs.compose(shared)
    check_count("threads", config.threads)

    experiment = steering["experiment"][0]
    out = config.out or f"runs/{experiment}" + (f"-{digest(given)[:8]}" if given else "")
    own = [f"{key}={values}" for key, values in (config.hydra.sweeper.params or {}).items()]
    parts = {
        str(name): parse(configs, [*own, *part]) | given
        for name, part in (config.study.parts or {"grid": []}).items()
    }
    if (count := sum(math.prod(map(len, sweep.values())) for sweep in parts.values())) > MAX_CELLS:
        raise InputError(f"The grid has {count:,} cells and the limit is {MAX_CELLS:,}. Split it.")
    for_jobs = [override for override in shared if not _is_hydras(override.lstrip("+"))]
    jobs = list(_Planner(configs, config, for_jobs).jobs(parts, given))
    return Grid(jobs, config, Path(str(out)).expanduser())


def parse(configs: Configs, arguments: Sequence[str]) -> Sweep:
    sweep = {}
    for argument in arguments:
        override = _parse_one(OverridesParser.create(configs.loader), str(argument))
        key = override.key_or_group
        if override.is_delete() or override.is_interval_sweep():
            raise InputError(f"{argument} is not supported. Use KEY=VALUE or KEY=A,B,C.")
        if override.is_sweep_override():
            values = list(itertools.islice(override.sweep_string_iterator(), MAX_CELLS + 1))
        else:
            values = [override.get_value_element_as_str()]
        if not values:
            raise InputError(f"{argument} gives no values.")
        sweep[key] = list(dict.fromkeys(values))
    return sweep


def _parse_one(parser: OverridesParser, argument: str) -> Override:
    key, equals, value = argument.partition("=")
    if not equals:
        raise InputError(f"{argument!r} is not of the form KEY=VALUE. Quote values with spaces.")
    whole = key == "out" or key.endswith(".name") or _exists(value)
    quoted = f"{key}=" + ",".join(map(quote, [value] if whole else value.split(",")))
    is_path = key.lstrip("+") in PATH_KEYS and value != "null" and value[:1] not in "'\"["
    for spelling in (quoted,) if is_path else (argument, quoted):
        try:
            return parser.parse_overrides([spelling])[0]
        except HydraException:
            continue
    raise InputError(f"Cannot read {argument!r}. Use KEY=VALUE or KEY=A,B,C.")


def _exists(text: str) -> bool:
    return os.path.lexists(os.path.expanduser(text))  # noqa: PTH111  Path raises on long names


def quote(text: str) -> str:
    """`text` as a literal in Hydra's override grammar, free of interpolation."""
    return QuotedString(text.replace("${", "\\${"), Quote.single).with_quotes()


def _is_hydras(key: str) -> bool:
    return key.startswith(("hydra/", "hydra."))


def _override(key: str, value: str) -> str:
    """A plug-in's config need not list every option, so options are added if absent."""
    is_option = "." in key and key.partition(".")[0] in GROUPS
    return f"{'++' if is_option else ''}{key}={value}"


class _Planner:
    """Expands sweeps. An option such as `scheme.sigma` applies to the schemes that have it."""

    def __init__(self, configs: Configs, config: DictConfig, shared: list[str]) -> None:
        self._configs, self._config, self._shared = configs, config, shared
        self._inputs: dict[str, tuple[Size, str]] = {}

    def jobs(self, parts: Mapping[str, Sweep], given: Sweep) -> Iterator[Job]:
        self._check_keys(parts, given)
        for part, sweep in parts.items():
            settings = dict.fromkeys(
                tuple(self._applicable(dict(zip(sweep, values, strict=True))))
                for values in itertools.product(*sweep.values())
            )
            swept = [key for key, values in sweep.items() if len(values) > 1]
            for setting in settings:
                yield self._job(part, dict(setting), swept)

    def _job(self, part: str, setting: dict[str, str], swept: list[str]) -> Job:
        overrides = (*self._shared, *itertools.starmap(_override, setting.items()))
        config = cell_config(self._configs.compose(overrides))
        cell = Cell.from_config(config)
        workload = cell.template.workload
        if (name := digest(config["workload"])) not in self._inputs:
            self._inputs[name] = workload.size(), workload.fingerprint()
        size, fingerprint = self._inputs[name]
        try:
            cell.check(size)
        except InputError as error:
            names = f"{config['scheme']['name']} against {config['attack']['name']}"
            raise InputError(f"{names}: {error}") from None
        entry = Entry(cell_key(config, fingerprint), part, config, list(setting), swept)
        return Job(entry, overrides, fingerprint)

    def _options(self, group: str, name: str | None) -> list[str]:
        name = name or self._config.hydra.runtime.choices[group]
        paths = option_paths(locate(group, self._configs.group(group, name)))
        return [f"{group}.{path}" for path in (*paths, "name")]

    def _applicable(self, setting: dict[str, str]) -> Iterator[tuple[str, str]]:
        for key, value in setting.items():
            group, dot, _ = key.partition(".")
            if not (dot and group in GROUPS) or _among(
                key, self._options(group, setting.get(group))
            ):
                yield key, value

    def _check_keys(self, parts: Mapping[str, Sweep], given: Sweep) -> None:
        """Every key must mean something to at least one cell."""
        known: dict[str, list[str]] = {}
        for part, sweep in parts.items():
            known[part] = [*CELL_KEYS, *RUN_KEYS]
            for node in ("dropout", "federation"):
                known[part] += [f"{node}.{key}" for key in self._config[node]]
            for group in GROUPS:
                names: Sequence[str | None] = sweep.get(group) or [None]
                known[part] += [key for name in names for key in self._options(group, name)]
        anywhere: list[Any] = list(dict.fromkeys(itertools.chain(*known.values())))
        for part, sweep in parts.items():
            for key in sweep:
                if not _among(key, anywhere if key in given else known[part]):
                    group = key.partition(".")[0]
                    near = [one for one in anywhere if one.startswith(f"{group}.")] or anywhere
                    tail = {one.removeprefix(f"{group}."): one for one in near}
                    hint = suggest(key.removeprefix(f"{group}."), tail)
                    whose = (
                        f"No chosen {group} has the option" if group in GROUPS else "Unknown key"
                    )
                    raise InputError(f"{whose} {key!r}. {hint}")


def _among(key: str, known: Sequence[str]) -> bool:
    """A user's model takes any options."""
    return ("workload.model" if key.startswith("workload.model.") else key) in known
