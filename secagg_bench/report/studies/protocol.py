"""The report of `experiment=protocol`."""

from collections.abc import Iterator

import pandas as pd
from scipy.stats import binom

from secagg_bench.attacks.wire.split_view import split_view_colluders
from secagg_bench.base.column import Column, number
from secagg_bench.base.intervals import rate_interval
from secagg_bench.protocol import default_threshold
from secagg_bench.report.document import (
    Block,
    Bullets,
    Entry,
    Number,
    Paragraph,
    Plot,
    Section,
    Series,
    Table,
)
from secagg_bench.report.frames import (
    FINISHED,
    curve,
    groups,
    line_plot,
    listed,
    mean_cell,
    mean_of,
    named,
    part,
    score_table,
    span_of,
    where,
)
from secagg_bench.report.sections import exposure, families, limits
from secagg_bench.report.sections.answer import first_screen, leaks
from secagg_bench.report.sections.remedy import remedies
from secagg_bench.report.sections.service import workload_text
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS

IDENTIFIED, IDEAL = "records_identified", "records_identified_ideal"
COSTS = ("uplink_bytes", "downlink_bytes", "client_seconds", "server_seconds")


def sections(results: StoredRun) -> list[Section]:
    variants = part(results, "variants", "variants, signed")
    searches = part(results, "thresholds", "thresholds, signed")
    caption = f"{workload_text(variants)}. With active=true, clients sign. {_helpers(variants)}"
    return [
        first_screen(
            "Which server breaks which variant of the protocol?",
            [*leaks(variants)[:2], *_thresholds(searches)],
            exposure.matrix(results, [("", variants)], caption),
            remedies(results, variants),
        ),
        *families.sections(results),
        Section(
            "How many colluders it takes",
            [
                Bullets([*_sparse(searches)]),
                *limits.breaking_points(results, searches),
                _against_theory(searches),
                *_colluders(part(results, "colluders")),
            ],
        ),
        Section("Success against dropouts", _dropouts(part(results, "dropouts"))),
        Section("Time and bytes", _costs(results), folded=True),
    ]


def _helpers(frame: pd.DataFrame) -> str:
    counts = frame.groupby("attack", sort=False)["attack.colluders"].max()
    half = frame["workload.clients"].iloc[0] // 2
    sides = counts.mask((counts.index == "collusion") & counts.isna(), half)
    helped = [f"{count:.0f} under {name}" for name, count in sides[sides > 0].items()]
    return f"Colluding clients: {listed([*helped, 'otherwise none'])}."


def _secagg(frame: pd.DataFrame, attack: str, active: bool) -> pd.DataFrame:
    return where(frame, scheme="secagg", attack=attack, scheme__active=active)


def _thresholds(frame: pd.DataFrame) -> Iterator[str]:
    def needs(attack: str, active: bool) -> str:
        return _fate(_secagg(frame, attack, active))

    clients = int(frame["workload.clients"].iloc[0])
    yield (
        f"With {clients} clients, of whom t = {default_threshold(clients)} can rebuild a secret, "
        f"secagg {needs('collusion', False)} against a server that follows the protocol; against "
        f"one that splits the view it {needs('split_view', False)}, and if signed it "
        f"{needs('split_view', True)}."
    )


def _sparse(frame: pd.DataFrame) -> Iterator[str]:
    sparse = where(frame, scheme="secagg_plus", attack="collusion")
    yield (
        f"secagg_plus is sized here for {sparse['scheme.corrupt'].iloc[0]:.0%} of corrupt clients. "
        f"Against a server that follows the protocol it {_fate(sparse)}."
    )


def _fate(searches: pd.DataFrame) -> str:
    broken = searches["breaking_point"].count()
    if not broken:
        return f"held with up to {searches['searched_up_to'].max():.0f} colluders"
    some = f" in {broken} of {len(searches)} trials," if broken < len(searches) else ""
    mean = " on average" * (searches["breaking_point"].nunique() > 1)
    return f"broke{some} with {mean_of(searches, 'breaking_point')} colluders{mean}"


def _against_theory(frame: pd.DataFrame) -> Table:
    clients = int(frame["workload.clients"].iloc[0])
    threshold = default_threshold(clients)
    rows: list[list[Entry]] = []
    for active in (False, True):
        counted = {
            "collusion": threshold,
            "split_view": split_view_colluders(clients, threshold, active),
        }
        for attack, expected in counted.items():
            trials = _secagg(frame, attack, active)
            agreeing = Number(
                (trials["breaking_point"] == expected).mean(), Column("", "", unit="%")
            )
            found = mean_cell(COLUMNS["breaking_point"], trials)
            rows.append([attack, "yes" if active else "no", Number(expected), found, agreeing])
    header = ["Server", "Signed", "By counting shares", "Found", "Trials that agree"]
    return Table("theory", "The colluders that break secagg, against theory.", header, rows)


def _colluders(frame: pd.DataFrame) -> list[Block]:
    names = frame["attack"] + frame["scheme.active"].map({True: ", signed", False: ""})
    curious = _secagg(frame, "collusion", active=False)
    x, error = "attack.colluders", "client_sent_nmse_worst_db"
    records = [
        curve("secagg", curious, x, IDENTIFIED),
        curve("ideal aggregator", curious, x, IDEAL, "reference"),
    ]
    return [
        *line_plot(
            "colluders-error",
            f"The attacker's error on secagg's worst-off client: {span_of(frame, error)}.",
            *(frame, names, x, error, "Colluders"),
        ),
        Plot(
            "colluders-records",
            "Records of honest clients that a curious server identifies: "
            f"{span_of(curious, IDENTIFIED)}, and from an ideal aggregator's sum "
            f"{span_of(curious, IDEAL)}.",
            *("Colluders", COLUMNS[IDENTIFIED].axis, records),
        ),
    ]


def _dropouts(frame: pd.DataFrame) -> list[Block]:
    frame = frame.assign(done=frame["status"] == "ok")
    # An aborted round has no count.
    counted = frame.dropna(subset="excess_dropouts")["scheme"]
    sparse = frame[frame["scheme"].isin(counted)]
    covered = sparse.assign(
        scheme="secagg_plus, within bounds", done=sparse["done"] & (sparse["excess_dropouts"] == 0)
    )
    series = []
    for scheme, rows in (*groups(frame, "scheme"), *groups(covered, "scheme")):
        found = {
            100 * rate: rate_interval(int(trials["done"].sum()), len(trials))
            for rate, trials in groups(rows, "dropout.rate")
        }
        value, low, high = (
            [100 * getattr(one, name) for one in found.values()]
            for name in ("value", "low", "high")
        )
        series.append(Series(scheme, list(found), value, low, high, group=scheme))
    clients = int(frame["workload.clients"].iloc[0])
    rates = frame["dropout.rate"].unique()
    chance = binom.sf(default_threshold(clients) - 1, clients, 1 - rates)
    series.append(
        Series("P[t or more stay]", 100 * rates, 100 * chance, style="reference", group="secagg")
    )
    caption = (
        f"Rounds of {clients} clients that gave a mean when clients fall silent before uploading, "
        "with Wilson's 95% intervals. Beyond the dropouts that secagg_plus was sized for, its mean "
        "is still right, but the bounds on what colluders learn do not hold."
    )
    return [Plot("dropouts", caption, "Dropout rate (%)", FINISHED.axis, series)]


def _costs(results: StoredRun) -> list[Block]:
    by_clients, by_size = part(results, "clients", "clients, sparse"), part(results, "dimension")
    blocks: list[Block] = [
        Paragraph("Every simulated party does its own work, and the time is that of all together.")
    ]
    for frame, x, axis in ((by_clients, "clients", "Clients"), (by_size, "dimension", "Entries d")):
        names = named(frame, "scheme", ["scheme.active"])
        for y in ("seconds", "uplink_bytes"):
            caption = f"{COLUMNS[y].label} in one round, with {workload_text(frame)}."
            blocks += line_plot(f"{y}-by-{x}", caption, frame, names, x, y, axis)

    signed = _secagg(by_clients, "none", active=True)
    largest = signed[signed["clients"] == signed["clients"].max()]
    if (stages := results.series(largest, "stages")).empty:  # results.csv alone has none
        return blocks
    caption = f"Signed secagg, stage by stage, with {number(largest['clients'].max())} clients."
    return [*blocks, *score_table("stages", caption, stages, {"Stage": "stage"}, COSTS)]
