"""From sweeps to checked cells, before any runs: the planner of the command line and of Python."""

import contextlib
import itertools
import math
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from secagg_bench.base.errors import BenchError, InputError, NotApplicable, describe
from secagg_bench.base.options import defaults_of
from secagg_bench.base.progress import counted
from secagg_bench.experiment.cell import Cell, build, locate
from secagg_bench.experiment.keys import inputs_digest
from secagg_bench.results.provenance import digest
from secagg_bench.results.store import Entry, is_control
from secagg_bench.workloads.base import Size

Value = TypeVar("Value")

MAX_CELLS = 5000


@dataclass(frozen=True)
class Request:
    """One cell, as it was asked for."""

    config: dict[str, Any]  # resolved
    overrides: Mapping[str, str] = field(default_factory=dict)  # the keys that were set, as typed
    built: Mapping[str, Any] = field(default_factory=dict)  # the groups that came as objects


@dataclass(frozen=True)
class Job:
    entry: Entry
    cell: Cell
    overrides: tuple[str, ...]  # that set it apart


def plan_jobs(
    parts: Mapping[str, Mapping[str, Sequence[Value]]],
    ask: Callable[[str, dict[str, Value]], Request],
    control: str,
) -> list[Job]:
    """A job for each combination of each part's values, which `ask` turns into a request."""
    if sum(math.prod(map(len, sweep.values())) for sweep in parts.values()) > MAX_CELLS:
        raise InputError(f"The grid has more than {MAX_CELLS:,} cells. Split it.")
    # All options are checked before any data is read, so that a typo is refused at once.
    cells = []
    for part, sweep in parts.items():
        for values in itertools.product(*sweep.values()):
            request = ask(part, dict(zip(sweep, values, strict=True)))
            with _setting_up(request):
                _suit_scale(request)
                cells.append((part, request, Cell.from_config(request.config, request.built)))

    jobs: dict[tuple[str, str], Job] = {}
    workloads: dict[str, tuple[Size, str, list[str]]] = {}
    for part, request, cell in counted(cells, "cell"):
        config, workload = request.config, cell.template.workload
        with _setting_up(request):
            if (name := repr(config["workload"])) not in workloads:
                workloads[name] = workload.size(), workload.fingerprint(), workload.reading()
            size, fingerprint, reading = workloads[name]
            try:
                cell.check(size)
            except (ValueError, NotApplicable) as error:
                # Beside others, a cell that has no meaning is a row that says so.
                if len(cells) == 1 or not isinstance(error, NotApplicable):
                    raise InputError(f"{_names(request)}: {error}") from None
        # No digest can stand for an object, so a cell that has one is never met again.
        inputs = "" if request.built else inputs_digest(config, fingerprint)
        key = uuid.uuid4().hex if request.built else digest(config, inputs)
        swept = [name for name, values in parts[part].items() if len(values) > 1]
        about, role = cell.described(reading), is_control(config, control)
        entry = Entry(key, part, config, [*request.overrides], swept, inputs, role, **about)
        typed = tuple(f"{name}={text}" for name, text in request.overrides.items())
        jobs.setdefault((part, key), Job(entry, cell, typed))
    return list(jobs.values())


def _suit_scale(request: Request) -> None:
    """Where updates may be of any scale, change the scheme's defaults that assume one."""
    if "scheme" in request.built:
        return
    config = request.config
    scheme: Any = locate("scheme", config["scheme"])
    workload = request.built.get("workload") or build("workload", config["workload"])
    for name, value in scheme.any_scale_defaults.items():
        untouched = config["scheme"][name] == defaults_of(scheme)[name]
        if untouched and f"scheme.{name}" not in request.overrides and workload.any_scale:
            config["scheme"][name] = value


@contextlib.contextmanager
def _setting_up(request: Request) -> Iterator[None]:
    try:
        yield
    except BenchError:
        raise
    except Exception as error:  # a plug-in can raise anything
        raise InputError(f"{_names(request)} cannot be set up: {describe(error)}") from error


def _names(request: Request) -> str:
    return " against ".join(request.config[group]["name"] for group in ("scheme", "attack"))
