"""What a reader needs to judge a report: its scope, gaps, threat model and command."""

import pandas as pd

from secagg_bench.report.document import Block, Bullets, Code, Paragraph, Table, bullets
from secagg_bench.report.frames import groups, has_radio, listed
from secagg_bench.results.store import readings
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.verdicts import RULES, Verdict
from secagg_bench.scoring.warnings import listed_in

LESSON = (
    "In federated learning, clients train a model on their own records. Each sends an update, a "
    "long list of numbers, and a server averages the updates. An update can give away the records "
    "behind it, so secure aggregation aims to show the server their mean and nothing else. The "
    "mean can give records away too, and whoever gets two models in a row sees its step."
)
ASSUMPTIONS = (
    "An attack works from its view alone. It knows the scheme, the model, the sample counts and "
    "some public records. Only the scoring reads the truth.",
    "Each attack also runs on clear uploads and on an ideal aggregator, which shows only the mean.",
    "Every scheme meets the same updates and seeds in a trial. Intervals are 95% Student intervals "
    "over trials.",
)
RADIO = (
    "Over the air (ota), clients transmit at once, and the channel adds their signals. They arrive "
    "in step, and a receiver knows the power control and, unless an error is set, its own channel.",
    "Cost is in channel uses: a use carries one real number or ½·log₂(1 + SNR) bits. Pilots, key "
    "exchange and recovery count, and the downlink does not.",
)


def summary(results: StoredRun) -> str:
    frame, cells = results.full, len(results.manifest.cells)
    trials = sorted({len(stored) for stored in results.trials.values()}) or [0]
    count = f"{trials[0]}" if len(trials) == 1 else f"{trials[0]} to {trials[-1]}"
    text = (
        f"{cells} cell{'s' if cells > 1 else ''} of {count} trial{'' if count == '1' else 's'}, on "
        f"{listed(frame['workload']) if len(frame) else 'no data yet'}."
    )
    if results.manifest.withholds:
        text += " Private records are left out: study.show_records=true shows them."
    if results.missing:
        text += f" The run is partial: {len(results.missing)} cells have no results yet."
    if failed := frame.loc[frame["status"] == "failed", "cell"].nunique():
        text += f" {failed} failed."
    return text


def inputs(results: StoredRun) -> list[Bullets]:
    """What was read from the user's files as what."""
    return bullets(readings(results.manifest.cells))


def gaps(results: StoredRun) -> list[Block]:
    frame = results.full
    failed = frame[frame["status"] == "failed"]
    rows = [list(key) for key, _ in groups(failed, "scheme", "attack", "reason")]
    missing = {(e.config["scheme"]["name"], e.config["attack"]["name"]) for e in results.missing}
    rows += [[*names, "Not run yet."] for names in sorted(missing)]
    header = ["Scheme", "Attack", "Why"]
    return [Table("gaps", "Cells without a result.", header, rows)] if rows else []


def notes(frame: pd.DataFrame) -> list[str]:
    """The warnings, and why cells are inconclusive, each after the cells that it concerns."""
    doubts = frame["verdict_reason"].where(frame["verdict"] == Verdict.INCONCLUSIVE)
    said: dict[str, dict[str, str]] = {}
    for cell, scheme, attack, *texts in zip(
        frame["cell"], frame["scheme"], frame["attack"], doubts, frame["warnings"], strict=True
    ):
        for sentence in listed_in(texts):
            said.setdefault(sentence, {})[cell] = f"{scheme} against {attack}"
    return [
        f"{first}{f' and {len(rest)} more' if rest else ''}: {sentence}"
        for sentence, cells in said.items()
        for first, *rest in [cells.values()]
    ]


def warnings(results: StoredRun) -> list[Bullets]:
    """With why measures were left empty."""
    frame = results.full
    said, noted = notes(frame), frame[frame["status"].isin(["ok", "not_applicable"])]
    empty = [
        f"{listed(rows['attack'])} on {listed(rows['scheme'])}: {reason}"
        for reason, rows in groups(noted.dropna(subset="reason"), "reason")
        if reason and not any(one.endswith(reason) for one in said)
    ]
    return bullets([*said, *empty])


def background(results: StoredRun) -> list[Block]:
    blocks: list[Block] = [Paragraph(LESSON), Bullets(ASSUMPTIONS + RADIO * has_radio(results))]
    if results.full["verdict"].astype(bool).any():
        order = "A verdict is the first of these that holds. Not one of them shows safety."
        blocks += [Paragraph(order), Bullets(RULES)]
    return blocks


def reproduce(results: StoredRun) -> list[Block]:
    manifest = results.manifest
    versions = ", ".join(f"{name} {version}" for name, version in manifest.packages.items())
    machine = manifest.machine
    return [
        *([Code("\n".join(manifest.commands))] if manifest.commands else []),
        Paragraph(
            f"Run with {versions}, on {machine['system']} {machine['architecture']} with "
            f"{machine['cores']} cores. results.csv has every trial, and manifest.json every "
            "config."
        ),
    ]
