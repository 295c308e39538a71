"""Training under poisoning. A design is always shown under the worst poisoner that was tried."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from secagg_bench.report.document import Block, Entry, Table, TableCell
from secagg_bench.report.frames import groups, listed, mean_cell, named, value_text
from secagg_bench.report.sections.service import workload_text
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.poisoning import MOST_HARM, harms

LEAK, BACKDOOR = "records_identified", "backdoor_success"
DEFENCE = ("scheme.rule", "scheme.mixing", "scheme.sum_size")
FALLS = {"accuracy": "loses accuracy", BACKDOOR: "takes a backdoor"}
HOLDS = (
    f"A design holds if no poisoner tried takes it over {100 * MOST_HARM:.0f} points below the "
    "best unpoisoned accuracy, or raises a backdoor's success by as much. A stronger one may exist."
)


@dataclass(frozen=True)
class Design:
    """A scheme and its rule, against one number of poisoners."""

    name: str
    rows: pd.DataFrame
    reference: float  # the best unpoisoned accuracy of any design

    @property
    def poisoners(self) -> int:
        return int(self.rows["poisoners"].iloc[0])

    def worst(self, column: str) -> pd.DataFrame:
        """The trials of the cell in which this score is worst."""
        means = self.rows.groupby("run")[column].mean().dropna()
        ranked = means.sort_values(ascending=column.startswith("accuracy"), kind="stable")
        return self.rows[self.rows["run"].isin(ranked.index[:1])]

    def score(self, column: str) -> float:
        return float(self.worst(column)[column].mean())

    @property
    def harms(self) -> list[str]:
        return [one for one in FALLS if one in harms(self.worst(one), self.reference)]

    @property
    def outcome(self) -> TableCell:
        if found := self.harms:
            return TableCell(FALLS[found[0]], tone="warning" if found[0] == BACKDOOR else "severe")
        untested = self.rows[BACKDOOR].isna().all()
        return TableCell("holds", note="no backdoor tried" * int(untested), tone="calm")


def designs(results: StoredRun, frame: pd.DataFrame) -> list[Design]:
    frame = frame.dropna(subset="accuracy_unpoisoned")
    if frame.empty:
        return []
    keys = [key for key in results.swept if key not in ("seed", "scheme.shortcut", *DEFENCE)]
    setting = [key for key in keys if not key.startswith(("poison", "attack"))]
    frame = frame.assign(
        design=[_name(row) for _, row in frame.iterrows()],
        poison=frame.get("poison", "the poisoner"),
    )
    frame["design"] = named(frame, "design", ["workload", *setting])
    frame["run"] = frame.groupby(["design", "attack", "poison", *keys], dropna=False).ngroup()
    # Runs on other data, or of another length, are no reference.
    shared = ["workload", *(key for key in setting if not key.startswith("scheme."))]
    frame["best"] = frame.groupby("run")["accuracy_unpoisoned"].transform("mean")
    frame["best"] = frame.groupby(shared, dropna=False)["best"].transform("max")
    return [
        Design(name, rows, rows["best"].max())
        for name, own in groups(frame, "design")
        for _, rows in groups(own.sort_values("poisoners", kind="stable"), "poisoners")
    ]


def table(shown: Sequence[Design], name: str = "poisoning", folded: bool = False) -> list[Block]:
    if not shown:
        return []
    every = pd.concat(one.rows for one in shown)
    names = "accuracy", "accuracy_unpoisoned", "accuracy_worst_client", BACKDOOR
    columns = [
        COLUMNS[one] for one in (*names, f"{BACKDOOR}_unpoisoned", LEAK) if every[one].notna().any()
    ]
    rows: list[list[Entry]] = [
        [
            *(one.name, str(one.poisoners), one.outcome, one.worst("accuracy")["poison"].iloc[0]),
            *(
                mean_cell(each, one.worst(each.name.removesuffix("_unpoisoned")))
                for each in columns
            ),
        ]
        for one in shown
    ]
    caption = (
        f"Training with {workload_text(every)}. Each score is the worst under those tried of "
        f"{listed(every['poison'])}. {HOLDS}"
    )
    header = ["Design", "Poisoners", "Outcome", "Worst for accuracy"]
    return [Table(name, caption, [*header, *(one.label for one in columns)], rows, folded, 2)]


def findings(shown: Sequence[Design]) -> Iterator[str]:
    if broken := [one for one in shown if one.harms]:
        first = min(broken, key=lambda one: (one.harms[0], one.poisoners, one.score("accuracy")))
        column = COLUMNS[first.harms[0]]
        before, after = first.worst(column.name)[[f"{column.name}_unpoisoned", column.name]].mean()
        yield (
            f"With {first.poisoners} poisoner{'s' * (first.poisoners > 1)}, {column.label.lower()} "
            f"goes from {column.text(before)} to {column.text(after)} under {first.name}."
        )
    elif shown:
        yield "Every design holds against the poisoners that were tried."


def _name(row: "pd.Series[str]") -> str:
    """Such as "secagg (median, sums of 3)"."""
    rule, mixing, size = (value_text(row.get(key)) for key in DEFENCE)
    words = [rule] * (rule != "null") + ["mixed"] * (mixing == "nearest")
    words += [f"sums of {size}"] * (size != "null")
    return f"{row['scheme']} ({', '.join(words)})" if words else row["scheme"]
