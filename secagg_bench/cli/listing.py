"""`list`: what can be chosen, with its options."""

import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Group
from rich.table import Table

from secagg_bench.base.checks import check_choice
from secagg_bench.base.dotted import leaves
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import defaults_of, help_of, summary
from secagg_bench.cli.configs import Configs, quote
from secagg_bench.cli.console import PlainConsole
from secagg_bench.experiment.cell import GROUPS, SETTINGS, locate


def run(names: Sequence[str], config_dir: Path | None) -> int:
    """All that can be chosen, with its defaults. What is named gets each option's help."""
    console, configs = PlainConsole(), Configs(config_dir)
    choices = {group: configs.choices(group) for group in (*GROUPS, "experiment")}
    for name in names:
        check_choice("name", name, [*choices, *SETTINGS, *itertools.chain(*choices.values())])
    for group, options in choices.items():
        table = Table(f"{group}=", "What it is", "Options and their defaults", show_lines=True)
        table.columns[0].no_wrap = True
        for name in options:
            if name in names:
                console.print(_explained(f"{group}={name}", *_describe(configs, group, name)))
            elif not names or group in names:
                about, defaults, _ = _describe(configs, group, name)
                table.add_row(name, about, " ".join(_settings(defaults)))
        if table.rows:
            console.print(table)
    others = {key: configs.plain([])[key] for key in ("trials", "seed", "out", "device", "threads")}
    for key, kind in SETTINGS.items():
        defaults = leaves(defaults_of(kind))
        others |= {f"{key}.{option}": value for option, value in defaults.items()}
        if key in names:
            console.print(_explained(key, summary(kind), defaults, help_of(kind)))
    if not names:
        console.print("Other keys:", *_settings(others))
        console.print("secagg-bench list NAME explains the options of any of these.")
    return 0


def _describe(
    configs: Configs, group: str, name: str
) -> tuple[str, dict[str, Any], dict[str, str]]:
    """What it is, and its options' defaults and help."""
    try:
        if group == "experiment":
            return str(configs.plain([f"experiment={quote(name)}"])["study"]["title"]), {}, {}
        config = configs.group(group, name)
        kind = locate(group, config)
    except InputError as error:  # one broken plug-in should not hide the rest
        return f"Cannot be used: {error}", {}, {}
    options = leaves(defaults_of(kind), ".") | leaves(config, ".")
    defaults = {key[1:]: options[key] for key in options if key != "._target_"}
    return summary(kind), defaults, help_of(kind)


def _explained(
    title: str, about: str, defaults: Mapping[str, Any], helps: Mapping[str, str]
) -> Group:
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    table.add_column(no_wrap=True)
    for key, setting in zip(defaults, _settings(defaults), strict=True):
        table.add_row(setting, helps.get(key, ""))
    return Group(f"{title}: {about}", table)


def _settings(options: Mapping[str, Any]) -> list[str]:
    return [
        f"{key}={value if isinstance(value, str) else json.dumps(value, default=repr)}"
        for key, value in options.items()
    ]
