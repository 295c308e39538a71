"""A line for each name on the page."""

from collections.abc import Iterator, Sequence

from secagg_bench.report.document import Block, Key, Number, Paragraph, Table
from secagg_bench.report.frames import given, listed
from secagg_bench.results.store import Entry
from secagg_bench.results.table import StoredRun

WORDS = (
    "A cell runs one scheme against one attacker, whose view is all that reaches it. A record is "
    "identified if the attacker picks it out of a line-up, attributed if it also names the "
    "client, and copied if it reproduces the record. Records are limited if it is proved that no "
    "attack on that view identifies over 20%. Errors are in decibels: 0 dB is as good as guessing "
    "zero, −20 dB leaves 1% of the energy wrong, and −200 dB is exact."
)


def key(results: StoredRun, shown: Sequence[Block]) -> list[Block]:
    """Defines the run's schemes and attacks, and the scores that are `shown`."""
    lists = schemes(results), _adversaries(results), scores(shown)
    return [Paragraph(WORDS), *(Key(own) for one in lists if (own := list(dict.fromkeys(one))))]


def schemes(results: StoredRun) -> Iterator[tuple[str, str]]:
    analogue = results.full.groupby("scheme")["analogue"].max()
    for entry in results.manifest.cells:
        if "scheme" in entry.about:
            name = entry.config["scheme"]["name"]
            kind = {0: "Digital. ", 1: "Over the air. "}.get(analogue.get(name, -1), "")
            role = " It is the control, which is not itself judged." if entry.control else ""
            yield name, kind + entry.about["scheme"] + _variant(entry) + role


def _variant(entry: Entry) -> str:
    """What a scheme's own line cannot know: its link, and the options behind a name of its own."""
    options = [
        f"{key.removeprefix('scheme.')}={value}"
        for key, value in given(entry).items()
        if key.startswith("scheme.") and key not in (*entry.swept, "scheme.name")
    ]
    facts = options if "scheme.name" in entry.overridden else []
    if entry.config.get("federation", {}).get("encrypted_uplink"):
        facts.append("the uplink is encrypted against outsiders")
    return f" Here {listed(facts)}." if facts else ""


def _adversaries(results: StoredRun) -> Iterator[tuple[str, str]]:
    for group in ("attack", "poison"):
        for entry in results.manifest.cells:
            if group in entry.about:
                yield entry.config[group]["name"], entry.about[group]


def scores(shown: Sequence[Block]) -> Iterator[tuple[str, str]]:
    for table in shown:
        for row in table.rows if isinstance(table, Table) else ():
            for column in (one.column for one in row if isinstance(one, Number)):
                if column.meaning:
                    yield column.label, f"{column.name} in results.csv: {column.meaning}"
