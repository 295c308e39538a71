"""The report of `experiment=poisoning`."""

from collections.abc import Iterator, Sequence

import pandas as pd

from secagg_bench.report.document import Block, Entry, Plot, Section, Series, Table, bullets
from secagg_bench.report.frames import line_plot, listed, require
from secagg_bench.report.sections.answer import first_screen
from secagg_bench.report.sections.poisoning import HOLDS, LEAK, Design, designs, findings, table
from secagg_bench.report.settings import setting_name
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS

POWER, SHARE = "poison.power", 0.1  # of the clients poison in the main comparison
IDENTIFIED, ACCURACY = COLUMNS[LEAK], COLUMNS["accuracy"]


def sections(results: StoredRun) -> list[Section]:
    frame = results.full
    every = designs(results, frame[frame["part"] != "power"])
    main = [one for one in every if one.poisoners == round(SHARE * one.rows["population"].max())]
    require(main and all(one.rows[LEAK].notna().any() for one in main), "a tenth of poisoners")
    digital, air = ([one for one in main if one.rows["analogue"].max() == kind] for kind in (0, 1))
    require(digital and air, "digital and analogue designs")
    powers = [one.rows for one in designs(results, frame[frame["part"] == "power"])]
    return [
        first_screen(
            "If some clients lie and the server is curious, which design should I use?",
            [*findings(every), *_survivors(digital)],
            [_trade("sums", digital)],
            [_advice(digital)],
        ),
        Section("A tenth of the clients poison", table(digital)),
        Section("Where each design breaks", [_breaks(every)]),
        Section(
            "Over the air",
            [
                *bullets([*_loudness(air), *_survivors(air), _advice(air)]),
                _trade("sums-in-the-air", air),
                *table(air, "poisoning-in-the-air"),
                *(_power(results, pd.concat(powers)) if powers else ()),
            ],
        ),
        Section("All numbers of poisoners", table(every, "every-number", folded=True)),
    ]


def _survivors(main: Sequence[Design]) -> Iterator[str]:
    poisoners = f"{main[0].poisoners} poisoners among {main[0].rows['population'].max():.0f}"
    accurate = [one for one in main if "accuracy" not in one.harms]
    held = [one for one in main if not one.harms]
    yield (
        f"Against {poisoners}, {len(accurate)} of {len(main)} designs keep their accuracy, and "
        f"{len(held)} of those also keep out a backdoor."
    )
    if held:
        leaks, least = [one.score(LEAK) for one in held], min(one.score(LEAK) for one in main)
        yield (
            f"Under those, the server identifies {IDENTIFIED.span(leaks)} of the records, against "
            f"{IDENTIFIED.text(least)} under the design that leaks least."
        )


def _loudness(air: Sequence[Design]) -> Iterator[str]:
    if POWER in air[0].rows:
        yield f"A poisoner may spend {air[0].rows[POWER].max():g} times an honest client's power."


def _advice(main: Sequence[Design]) -> str:
    """Of the designs that hold, the one with the largest sums, which leak least."""
    if not (held := [one for one in main if not one.harms]):
        return "No design tried holds against this many poisoners, so keep them from joining."
    best, accurate = (
        max(among, key=lambda one: (_size(one), one.score("accuracy")))
        for among in (held, [one for one in main if "accuracy" not in one.harms])
    )

    def gives(one: Design) -> str:
        accuracy, leak = ACCURACY.text(one.score("accuracy")), IDENTIFIED.text(one.score(LEAK))
        return f"{one.name}, with {accuracy} accuracy and {leak} of the records identified"

    otherwise = f"; if a backdoor is no concern, {gives(accurate)}"
    return f"If clients may lie, use {gives(best)}{otherwise * (_size(accurate) > _size(best))}."


def _size(design: Design) -> int:
    row = design.rows.iloc[0]
    whole = 1 if row["scheme"] == "plain" else row["population"]
    return int(whole if pd.isna(row["scheme.sum_size"]) else row["scheme.sum_size"])


def _trade(name: str, main: Sequence[Design]) -> Plot:
    """The median at each size of sum, and the mean where there is one sum."""
    shown = [
        one
        for one in sorted(main, key=_size)
        if (one.rows["scheme.rule"] == "median").all() or _size(one) == one.rows["population"].max()
    ]
    x, y = ([100 * one.score(score) for one in shown] for score in (LEAK, "accuracy"))
    points = [
        Series(f"{one.name}: {one.outcome.text}", [across], [up], style="points")
        for one, across, up in zip(shown, x, y, strict=True)
    ]
    ends, sizes = [0, 100], listed(str(_size(one)) for one in shown)
    clean = Series("No poisoner", ends, [100 * main[0].reference] * 2, style="reference")
    caption = (
        f"Accuracy under the worst attack of {main[0].poisoners} poisoners, against what a server "
        f"on their side identifies, with sums of {sizes} clients. Under one sum of all, every rule "
        "is the mean."
    )
    return Plot(name, caption, IDENTIFIED.axis, "Accuracy under attack (%)", [*points, clean])


def _breaks(every: Sequence[Design]) -> Table:
    counts = sorted({one.poisoners for one in every})
    outcomes = {(one.name, one.poisoners): one.outcome for one in every}
    rows: list[list[Entry]] = [
        [name, *(outcomes.get((name, count), "") for count in counts)]
        for name in dict.fromkeys(one.name for one in every)
    ]
    caption = f"By the number of poisoners, which are spread over the sums. {HOLDS}"
    return Table("breaks", caption, ["Design", *map(str, counts)], rows)


def _power(results: StoredRun, rows: pd.DataFrame) -> Sequence[Block]:
    caption = "Over the air, a poisoner is held only by its power."
    names, axis = rows["design"] + ", " + rows["poison"], setting_name(POWER, results)
    return line_plot("power", caption, rows, names, POWER, ACCURACY, axis)
