"""Writes the pages of this folder from the code's declarations. `make reference` runs it."""

import inspect
import json
import re
from collections import defaultdict
from pathlib import Path

import secagg_bench as sb
from secagg_bench.aggregators.rules.builtin import RULES
from secagg_bench.base.dotted import leaves
from secagg_bench.base.options import defaults_of, help_of, summary
from secagg_bench.cli.configs import Configs
from secagg_bench.experiment.cell import SETTINGS, locate
from secagg_bench.scoring.catalogue import manual

HERE = Path(__file__).parent
CONF = HERE.parent.parent / "conf"
NOTICE = "`make reference` writes this page from the code, so do not edit it."
WORDS = {
    "`scheme`, `attack`, `workload`, `measure`": "their names",
    "`part`": "the part of the study",
    "`trial`": "its number, from 0",
    "`status`": "`ok`, `not_applicable`, `aborted` (no round gave a mean) or `failed` (an error)",
    "`reason`": "why the status is not `ok`, or why scores are empty",
    "`verdict`, `verdict_reason`": "whether aggregation held in the cell, and why",
    "`records_verdict`": "what became of the cell's records",
    "`warnings`": "whatever may make the cell mislead, with ` | ` between sentences",
    "`model_check`": "`passed`, `not needed`, or what is false in the attacker's model",
    "`same_sum_game`": "`swap` or `shift` if that was won, `not won`, or why it was not played",
    "`protocol_check`, `protocol_reason`": "`leaks`, `unsure` or `holds`, from replays, and why",
    "`epsilon_check`": "`passed`, or why a plug-in's claimed ε is false",
    "`privacy_unit`, `trusts`": "what a private scheme protects, and whom that relies on",
}


def pages():
    return {
        "options.md": page("Options", options()),
        "columns.md": page("Columns of results.csv", columns()),
        "python.md": page("Python names", names()),
    }


def page(title, parts):
    return "\n\n".join([f"# {title}", NOTICE, *parts]).rstrip() + "\n"


def options():
    yield "`secagg-bench list NAME` prints the same for one name, plug-ins included."
    yield "## The run"
    config = (CONF / "config.yaml").read_text(encoding="utf-8")
    yield f"```yaml\n{config.partition('hydra:')[0].strip()}\n```"
    configs = Configs(None)
    for group in ("scheme", "attack", "poison", "workload", "measure"):
        chosen = {name: configs.group(group, name) for name in configs.choices(group)}
        kinds = {name: locate(group, config) for name, config in chosen.items()}
        yield f"## {group}"
        yield table(
            (f"`{group}=`", "What it is"),
            [(f"`{name}`", about(group, name, kind)) for name, kind in kinds.items()],
        )
        yield from shared_options(group, kinds, chosen)
    yield "## scheme.rule"
    yield "Give a rule's options as in `scheme.rule._target_=krum scheme.rule.selected=5`."
    rules = [(f"`{name}`", prose(summary(kind))) for name, kind in RULES.items()]
    yield table(("`scheme.rule=`", "The estimate, from n means x_i of which f may lie"), rules)
    yield from shared_options("scheme.rule", RULES, {})
    for key, kind in SETTINGS.items():
        yield f"## {key}"
        helps, defaults = help_of(kind), defaults_of(kind)
        rows = [(f"`{name}`", value(defaults[name]), prose(helps[name])) for name in defaults]
        yield table((f"`{key}.`", "Default", "Meaning"), rows)


def about(group, name, kind):
    """Workloads share classes, so the comment that opens the config tells them apart."""
    if group == "workload":
        return prose((CONF / group / f"{name}.yaml").read_text(encoding="utf-8").split("\n")[0][2:])
    return prose(kind.__doc__)


def shared_options(group, kinds, configs):
    """One table for each set of choices that have options in common, the largest set first."""
    defaults = defaultdict(dict)
    for name, kind in kinds.items():
        helps = help_of(kind)
        for key, default in (leaves(defaults_of(kind)) | leaves(configs.get(name, {}))).items():
            if key != "_target_":
                defaults[key, helps.get(key, "")][name] = value(default)
    tables = defaultdict(list)
    for (key, meaning), each in defaults.items():
        tables[tuple(each)].append((f"`{key}`", commonest_first(each), prose(meaning)))
    for owners in sorted(tables, key=len, reverse=True):
        others = [name for name in kinds if name not in owners]
        if len(others) >= len(owners):
            yield f"Options of {listed(owners)}:"
        else:
            yield f"Options of all but {listed(others)}:" if others else "Options of all:"
        yield table((f"`{group}.`", "Default", "Meaning"), tables[owners])


def commonest_first(defaults):
    owners = defaultdict(list)
    for name, default in defaults.items():
        owners[default].append(name)
    first, *rest = sorted(owners, key=lambda default: -len(owners[default]))
    return "; ".join([first, *(f"{one} for {listed(owners[one])}" for one in rest)])


def columns():
    yield (
        "There is one row for each cell and trial, and each swept key has a column of its own. A\n"
        "score that does not apply is empty. The server's result and the cost are of the first\n"
        "round that gave a mean; under `measure=training` the cost is a mean over the rounds.\n"
        "[Concepts](../concepts.md#errors-and-controls) explains errors and the names of controls."
    )
    yield table(("Labels and verdicts", "Meaning"), WORDS.items())
    yield manual()


def names():
    yield "These are all of `secagg_bench.__all__`, after `import secagg_bench as sb`."
    rows = [(f"`sb.{name}`", prose(inspect.getdoc(getattr(sb, name)))) for name in sb.__all__]
    yield table(("Name", "What it is"), rows)


def table(header, rows):
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (header, *rows)]
    lines.insert(1, " | ".join("---" for _ in header))
    return "\n".join(f"| {line} |" for line in lines)


def prose(text):
    """A docstring on one line, with no emphasis by accident outside its code spans."""
    spans = " ".join(text.split()).split("`")
    spans[::2] = [re.sub(r"\*|(?<![^\W_])_", r"\\\g<0>", span) for span in spans[::2]]
    return "`".join(spans)


def value(default):
    if default == "???":
        return "required"
    return f"`{default if default and isinstance(default, str) else json.dumps(default)}`"


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    for name, text in pages().items():
        (HERE / name).write_text(text, encoding="utf-8")
