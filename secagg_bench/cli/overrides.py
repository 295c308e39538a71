"""Reading KEY=VALUE: Hydra's grammar, but paths and names need no quoting."""

import functools
import itertools
import os
from collections.abc import Sequence
from typing import Any, TypeAlias

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override
from hydra.errors import HydraException

from secagg_bench.base.errors import InputError
from secagg_bench.cli.configs import Configs, quote
from secagg_bench.experiment.cell import locate
from secagg_bench.experiment.planner import MAX_CELLS
from secagg_bench.results.provenance import installed

PATHS = ("workload.path", "workload.counts", "workload.base")
TEXTS = ("out", "study.title", "scheme.name", "attack.name", "workload.name", "measure.name")

Sweep: TypeAlias = dict[str, list[str]]  # each key's values, in Hydra's syntax


def parse(configs: Configs, arguments: Sequence[str]) -> Sweep:
    parser, sweep = OverridesParser.create(configs.loader), {}
    for argument in map(str, arguments):
        override = _parse_one(parser, argument)
        if override.is_delete() or override.is_interval_sweep() or override.package:
            raise InputError(f"{argument} is not supported. Use KEY=VALUE or KEY=A,B,C.")
        if override.is_sweep_override():
            try:
                values = list(itertools.islice(override.sweep_string_iterator(), MAX_CELLS + 1))
            except (HydraException, ValueError, ArithmeticError) as error:
                raise InputError(f"Cannot sweep {argument}: {error}.") from None
            if override.key_or_group == "scheme" and isinstance(override.value(), Glob):
                values = [name for name in values if _is_installed(configs, name)]
        else:
            values = [override.get_value_element_as_str()]
        if not values:
            raise InputError(f"{argument} gives no values.")
        sweep[override.key_or_group] = list(dict.fromkeys(values))
    return sweep


def _is_installed(configs: Configs, name: str) -> bool:
    scheme: Any = locate("scheme", configs.group("scheme", name))
    return len(installed(scheme.packages)) == len(scheme.packages)


@functools.cache
def value_of(text: str) -> Any:
    """One of a sweep's values."""
    return OverridesParser.create().parse_override(f"key={text}").value()


def single_value(argument: str) -> Any:
    """The value of a KEY=VALUE that is no sweep."""
    override = _parse_one(OverridesParser.create(), argument)
    if override.is_sweep_override():
        raise InputError(f"{argument} cannot be swept. Give one value, or a list as [A,B].")
    return override.value()


def _parse_one(parser: OverridesParser, argument: str) -> Override:
    left, equals, value = argument.partition("=")
    if not equals:
        raise InputError(f"{argument!r} is not of the form KEY=VALUE. Quote values with spaces.")
    key = left.lstrip("+")
    # Commas sweep a path, unless they are part of the name of something that exists.
    exists = os.path.lexists(os.path.expanduser(value))  # noqa: PTH111  Path raises on long names
    pieces = [value] if key in TEXTS or exists else value.split(",")
    quoted = f"{left}={','.join(map(quote, pieces))}"
    is_list = key == "workload.counts" and value.startswith("[")
    syntax = is_list or value == "null" or value.startswith(("'", '"'))
    literal = key in (*PATHS, *TEXTS) and (exists or not syntax)
    for spelling in (quoted,) if literal else (argument, quoted):
        try:
            return parser.parse_overrides([spelling])[0]
        except HydraException:
            continue
    raise InputError(f"Cannot read {argument!r}. Use KEY=VALUE or KEY=A,B,C.")
