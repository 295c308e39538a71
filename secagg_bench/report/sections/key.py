"""What a stranger needs first: the setting, and a line for each name and colour on the page."""

from collections.abc import Iterator, Sequence

from secagg_bench.report.document import Block, Paragraph, Plot, Table, TableCell
from secagg_bench.report.frames import given, listed
from secagg_bench.report.sections.diagram import who_sees_what
from secagg_bench.report.sections.exposure import HELD_BUT_LEAKED, TONES
from secagg_bench.report.sections.medium import has_radio, suited
from secagg_bench.results.store import Entry
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.column import CONTROLS, NOTHING
from secagg_bench.scoring.verdicts import MEANINGS, Verdict

SETTING = (
    "In federated learning, clients train a model on their own records, such as photos or "
    "sentences. Each sends an update, a long list of numbers, and a server averages the updates: "
    "that is aggregation. An update can give away the records behind it, so secure aggregation "
    "aims to show the server their mean and nothing else. Digital schemes send bytes, and hide "
    "them under masks or noise. Over the air (ota), clients transmit at once, and the radio "
    "channel adds their signals."
)
WORDS = (
    "Each cell of this report runs one scheme against one adversary, called she. Her view is all "
    "that reaches her. A record is identified if she picks it out of a line-up of 100, tied if she "
    "also names its client, and copied if she reproduces it. Errors are in decibels: 0 dB is as "
    "good as guessing zero, and −20 dB leaves 1% of the energy wrong."
)
ON_CONTROL = {
    "ideal": "the score before it, if a trusted party reveals only the exact mean",
    "plain": "the score before it, if clients upload in the clear",
    "honest": "the score before it, on the exact mean of one round that nobody tampers with",
}


def opening(results: StoredRun) -> list[Block]:
    diagram = who_sees_what(has_radio(results))
    return [Paragraph(suited(results, SETTING)), diagram, Paragraph(WORDS)]


def key(results: StoredRun, shown: Sequence[Block]) -> list[Block]:
    """Defines what the run holds, and the scores and verdicts that are `shown`."""
    tables = [
        ("schemes", "Schemes.", ["Scheme", "Kind", "What it does"], _schemes(results)),
        ("adversaries", "Adversaries.", ["Attack", "Who she is"], _adversaries(results)),
        ("colours", "Verdicts and their colours.", ["Verdict", "Means"], _verdicts(shown)),
        ("scores", "Scores.", ["Score", "Means", "In results.csv"], _scores(results, shown)),
    ]
    return [
        Table(f"key-{name}", caption, header, listed, folded=name == "scores")
        for name, caption, header, rows in tables
        if (listed := [list(row) for row in dict.fromkeys(rows)])
    ]


def has_verdicts(shown: Sequence[Block]) -> bool:
    return any(_verdicts(shown))


def _schemes(results: StoredRun) -> Iterator[tuple[str, ...]]:
    analogue = results.full.groupby("scheme")["analogue"].max()
    for entry in results.manifest.cells:
        if "scheme" in entry.about:
            name = entry.config["scheme"]["name"]
            kind = {0: "digital", 1: "over the air"}.get(analogue.get(name, -1), NOTHING)
            role = " It is the control, which is not itself judged." if entry.control else ""
            yield name, kind, suited(results, entry.about["scheme"]) + _variant(entry) + role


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


def _adversaries(results: StoredRun) -> Iterator[tuple[str, ...]]:
    for entry in results.manifest.cells:
        if "attack" in entry.about:
            yield entry.config["attack"]["name"], suited(results, entry.about["attack"])


def _verdicts(shown: Sequence[Block]) -> Iterator[tuple[TableCell, str]]:
    entries = (
        one for block in shown if isinstance(block, Table) for row in block.rows for one in row
    )
    used = {(one.text, one.tone) for one in entries if isinstance(one, TableCell)}
    for verdict, meaning in MEANINGS.items():
        if verdict is Verdict.MEAN and (verdict, HELD_BUT_LEAKED) in used:
            yield (
                TableCell(str(verdict), tone=HELD_BUT_LEAKED),
                "Aggregation held, but the mean itself gave records away.",
            )
        if (verdict, TONES[verdict]) in used:
            yield TableCell(str(verdict), tone=TONES[verdict]), meaning


def _scores(results: StoredRun, shown: Sequence[Block]) -> Iterator[tuple[str, ...]]:
    names = {
        name for block in shown if isinstance(block, Table) for name in block.header[block.keys :]
    }
    names |= {block.y_label for block in shown if isinstance(block, Plot)}
    used = {
        column.name: column
        for column in results.columns
        if {column.label, column.axis} & names and results.full[column.name].notna().any()
    }
    for name, column in used.items():
        # Several scores head their chance level alike, so each is defined only beside its score.
        beside_score = name.removesuffix("_chance") in used
        if beside_score and column.meaning and column.label not in CONTROLS.values():
            yield column.label, column.meaning, name
    for control, label in CONTROLS.items():
        if label in names:
            yield label, ON_CONTROL[control], f"…_{control}"
