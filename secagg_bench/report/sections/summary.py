"""One printed page for a privacy reviewer. Whatever does not fit is counted, never just dropped."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import pandas as pd

from secagg_bench.report.document import Block, Bullets, Paragraph, Section, Table, TableCell
from secagg_bench.report.frames import given, groups, listed
from secagg_bench.report.gate import gate
from secagg_bench.report.render.text import one_line
from secagg_bench.report.sections import exposure, poisoning, service
from secagg_bench.report.sections.answer import NO_VERDICT, judged_cells
from secagg_bench.report.sections.remedy import remedies
from secagg_bench.results.store import readings
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.outcome import Level
from secagg_bench.scoring.records import KIND_SCORES
from secagg_bench.scoring.verdicts import Verdict
from secagg_bench.scoring.warnings import listed_in

# The page in printed lines, with room for a wide font, a long title and the headings.
WIDTH, LINES = 110, 44
MOST_ROWS, ROW_LINES = 6, 2.4
FEWEST_LINES = 7  # for what was tested, however many warnings there are
QUOTED = [
    *(one for score in KIND_SCORES for one in score.columns if one.heading and not one.controls),
]
THREATS = {
    "an outsider on the links": exposure.OUTSIDERS,
    "a curious server": ("curious_server", "collusion"),
    "a server with colluding clients": ("collusion",),
    "a server that lies to clients": ("split_view", "fake_keys", "late_client", "channel_lie"),
    "a server that sends false models": ("imprint", "trap_weights", "model_inconsistency"),
    "a server that compares rounds": ("disaggregation",),
}


def section(results: StoredRun) -> Section:
    frame = results.full
    judged = frame[~frame["control"].astype(bool)]
    frame = judged if len(judged) else frame
    outcomes, untested = _outcomes(results, frame), [*_untested(results, frame)]
    ruling = " ".join([gate(results).line, *poisoning.findings(poisoning.designs(results, frame))])
    advice = remedies(results, frame, search=False)  # a command would be cut short
    actions = [_cut(one, 3 * WIDTH) for one in (ruling, *advice)][:2]
    room = LINES - _height([*untested, *actions]) - 2
    if isinstance(outcomes, Table):
        room -= _height([outcomes.caption]) + round(ROW_LINES * len(outcomes.rows)) - 1
    warnings = _fitted(_warnings(frame), room - FEWEST_LINES, "the notes and in results.csv")
    room -= _height(warnings.items)
    blocks: list[Block] = [
        Paragraph("What was tested"),
        _fitted([*_tested(results, frame)], room, "the rest of this report"),
        Paragraph("What came out, and to whom"),
        outcomes,
        Paragraph("What to do"),
        Bullets(actions),
        Paragraph("What was not tested"),
        Bullets(untested),
        Paragraph("Warnings"),
        warnings,
    ]
    day = results.manifest.date
    return Section(
        f"Summary for a reviewer{day and f', of the run of {day}'}", blocks, own_page=True
    )


def _tested(results: StoredRun, frame: pd.DataFrame) -> Iterator[str]:
    cells = results.manifest.cells
    ran = frame[frame["status"].isin(["ok", "aborted"])]
    if ran.empty:
        yield "Nothing: no cell has run to its end."
        return
    controls = [entry.config["scheme"]["name"] for entry in cells if entry.control]
    beside = [name for name in controls if name not in set(ran["scheme"])]
    yield (
        f"{_few([*ran['scheme']], 110)} against {_few([*ran['attack']], 150)}"
        + (f", beside the control {_few(beside, 30)}." if beside else ".")
    )
    usual = quiet if len(quiet := service.undisturbed(ran)) else ran
    sizes = [
        f"{COLUMNS[column].span(usual[column].dropna())} {noun}"
        for column, noun in (("clients", "clients a round"), ("dimension", "entries an update"))
        if usual[column].notna().any()
    ]
    yield f"Data: {_cut(', '.join([listed(ran['workload']), *sizes]), 100)}."
    options: dict[str, dict[str, None]] = {}
    for entry in cells:
        for key, value in given(entry).items():
            options.setdefault(key, {})[value] = None
    # The scheme's own options come first, as a reviewer must match them to the deployment's.
    keys = sorted(options, key=lambda key: not key.startswith("scheme."))
    if words := " ".join(f"{key}={','.join(options[key])}" for key in keys):
        yield f"Options given: {words}"
    yield from readings(cells)
    for group in ("scheme", "attack"):
        about = {one.config[group]["name"]: one.about.get(group) for one in cells}
        for name in ran[group].unique():
            if text := about[name]:
                yield f"{name}: {text}"


def _outcomes(results: StoredRun, frame: pd.DataFrame) -> Table | Bullets:
    """Each scheme and adversary at its worst setting. Adversaries that got the same share a row."""
    if not (cells := judged_cells(frame)):
        return Bullets([NO_VERDICT])
    worst: dict[tuple[str, str], pd.DataFrame] = {}
    for rows in sorted(cells, key=exposure.severity, reverse=True):
        worst.setdefault((rows["scheme"].iloc[0], rows["attack"].iloc[0]), rows)
    alike: dict[tuple[str, TableCell, str], list[str]] = {}
    for (scheme, attack), rows in worst.items():
        found = exposure.verdict_cell(rows)
        key = scheme, TableCell(found.text, tone=found.tone, rank=found.rank), _came_out(rows)
        alike.setdefault(key, []).append(attack)
    shown, hidden = [*alike][:MOST_ROWS], [*alike][MOST_ROWS:]
    caption = f"The worst first{', each at its worst setting' if len(worst) < len(cells) else ''}."
    if frame["records_identified"].notna().any():
        caption += " A record is identified if the attacker picks it out of a line-up. "
        caption += exposure.guess_text(frame)
    if rest := Counter(exposure.SCALE[Level(key[1].rank)][1] for key in hidden for _ in alike[key]):
        counts = listed(f"{count} with “{name}”" for name, count in rest.items())
        caption += f" Further pairs of scheme and adversary, not shown: {counts}."
    lines: list[list[TableCell | str]] = [
        [_cut(key[0], 24), _few(alike[key], 48), key[1], _cut(key[2], 90)] for key in shown
    ]
    return Table("summary", caption, ["Scheme", "To whom", "Worse answer", "Beside it"], lines)


def _came_out(rows: pd.DataFrame) -> str:
    facts = exposure.answers(rows)[1:]
    if rows["epsilon"].notna().any():
        facts.append(f"ε = {COLUMNS['epsilon'].text(rows['epsilon'].max())}")
    facts += [
        f"{one.label.lower()}: {one.mean_text(rows)}"
        for one in QUOTED
        if rows[one.name].notna().any()
    ]
    if aborted := (rows["status"] == "aborted").sum():
        facts.insert(0, f"{aborted} of {len(rows)} trials aborted")
    return "; ".join(facts)


def _untested(results: StoredRun, frame: pd.DataFrame) -> Iterator[str]:
    ran = frame[frame["status"].isin(["ok", "aborted"])]
    yield "Stronger attacks, and faults in keys, devices or software. Nothing is proved safe."
    if ran["client_nmse_db"].notna().any() and ran["records_identified"].isna().all():
        yield "Whether records can be identified or copied, even from the mean: that needs data."
    # A threat counts as tested only if every scheme met it.
    met = [set(rows["attack"]) for _, rows in groups(ran, "scheme")] or [set()]
    absent = [name for name, attacks in THREATS.items() if not all(m & {*attacks} for m in met)]
    if "dropout.rate" not in ran or not (ran["dropout.rate"] > 0).any():
        absent.append("clients that drop out")
    if ran["poisoners"].isna().all():
        absent.append("clients that poison")
    if not (ran["measure"] == "training").any():
        absent.append("a whole training run")
    if absent:
        yield f"{'On some or all schemes' if met[1:] else 'On this scheme'}: {'; '.join(absent)}."
    idle = {
        "not applicable": frame.loc[frame["status"] == "not_applicable", "cell"].nunique(),
        "failed": frame.loc[frame["status"] == "failed", "cell"].nunique(),
        "not run yet": len({entry.key for entry in results.missing}),
    }
    if counts := [f"{count} {name}" for name, count in idle.items() if count]:
        yield f"Cells without a result: {listed(counts)}."


def _warnings(frame: pd.DataFrame) -> list[str]:
    """Why cells failed, aborted or are inconclusive, and then what else may mislead."""
    doubts = frame[frame["verdict"] == Verdict.INCONCLUSIVE]
    broken = frame[frame["status"].isin(["failed", "aborted"])]
    said: dict[str, dict[tuple[str, str], None]] = {}
    for rows, column in (broken, "reason"), (doubts, "verdict_reason"), (frame, "warnings"):
        for pair, own in groups(rows, "scheme", "attack"):
            for sentence in listed_in(own[column]):
                said.setdefault(sentence, {})[pair] = None
    ran = frame[frame["status"] != "not_applicable"]

    def concerning(schemes: Sequence[str], attacks: Sequence[str]) -> str:
        some = set(ran.loc[ran["scheme"].isin(schemes), "attack"]) - set(attacks)
        return _few(schemes, 40) + (f" against {_few(attacks, 48)}" if some else "")

    lines = [f"{concerning(*zip(*said[one], strict=True))}: {one}" for one in said]
    return lines or ["None."]


def _height(sentences: Sequence[str]) -> int:
    return sum(math.ceil(len(sentence.encode()) / WIDTH) for sentence in sentences)


def _fitted(sentences: Sequence[str], lines: int, where: str) -> Bullets:
    """As many as fit in so many lines, and the number of the others."""
    kept = [_cut(sentence, 3 * WIDTH) for sentence in sentences]
    if _height(kept) <= lines:
        return Bullets(kept)
    count = next(end for end in range(len(kept)) if _height(kept[: end + 1]) >= lines)
    return Bullets([*kept[:count], f"And {len(kept) - count} more, in {where}."])


def _few(names: Sequence[str], room: int) -> str:
    """As many names as fit, and the number of the others."""
    names = [_cut(name, room - 12) for name in dict.fromkeys(names)]
    count = len(names)
    while len(text := ", ".join(names[:count]).encode()) > room - 12 * (count < len(names)):
        count -= 1
    return text.decode() + (f" and {len(names) - count} more" if names[count:] else "")


def _cut(text: str, room: int) -> str:
    """Counted in bytes, since the letters that need several also tend to be wide."""
    data = one_line(text).encode(errors="replace")
    return data.decode() if len(data) <= room else data[: room - 3].decode(errors="ignore") + "…"
