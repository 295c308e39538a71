"""The summary table that a run prints."""

from collections.abc import Iterator

from rich import box
from rich.table import Table

from secagg_bench.report.frames import groups, labels, varying
from secagg_bench.report.render.text import one_line
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.verdicts import Verdict, has_verdict, verdict
from secagg_bench.scoring.warnings import listed_in


def notices(results: StoredRun) -> Iterator[str]:
    """The warnings, and why cells are inconclusive, each with the cells that it concerns."""
    said: dict[str, list[str]] = {}
    for (scheme, attack, _), rows in groups(results.full, "scheme", "attack", "cell"):
        doubts = rows.loc[rows["verdict"] == Verdict.INCONCLUSIVE, "verdict_reason"]
        for sentence in listed_in([*doubts, *rows["warnings"]]):
            said.setdefault(sentence, []).append(f"{scheme} against {attack}")
    for sentence, cells in said.items():
        more = f" and {len(cells) - 1} more" if cells[1:] else ""
        yield one_line(f"Note on {cells[0]}{more}: {sentence}")


def summary_table(results: StoredRun) -> Table:
    frame = results.full
    shown = [one for one in results.columns if one.heading and frame[one.name].notna().any()]
    table = Table("scheme", "attack", "verdict", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in shown:
        table.add_column(column.heading, justify="right")
    for one in table.columns:
        one.overflow = "fold"
    for _, part in groups(frame, "part"):
        keys = varying(results, part)
        for (scheme, attack), rows in groups(part, *labels(part, keys)):
            exposed = verdict(rows) if has_verdict(rows) else "/".join(rows["status"].unique())
            numbers = [column.mean_text(rows) for column in shown]
            table.add_row(one_line(scheme), one_line(attack), exposed, *numbers)
        table.add_section()
    return table
