"""A line plot for each swept key, and heat maps for a pair of them."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from secagg_bench.base.column import Column
from secagg_bench.report.document import Block, HeatMap, Paragraph
from secagg_bench.report.frames import (
    FINISHED,
    groups,
    has_radio,
    is_numeric,
    labels,
    line_plot,
    named,
    value_text,
    varying,
)
from secagg_bench.report.sections.service import undisturbed
from secagg_bench.report.settings import setting_name
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS

# The attack has no part in the server's scores.
SERVERS = ("mean_nmse_db", "channel_uses", "uplink_bytes")
UNLESS_CONSTANT = ("channel_uses", "uplink_bytes", "finished")
MOST_CURVES, MOST_MAPS = 8, 12


def sweeps(results: StoredRun, frame: pd.DataFrame, name: str) -> list[Block]:
    keys = varying(results, frame)
    axes = [key for key in keys if key != "poison"]  # poisoners are compared in their own table
    frame = frame.assign(finished=1 - frame["aborted_rounds"] / frame["rounds"])
    cost = COLUMNS["channel_uses" if has_radio(results) else "uplink_bytes"]
    shown = [*(one for one in results.columns if one.heading), cost, FINISHED]
    blocks: list[Block] = []
    for key in axes:
        blocks += _lines(results, frame, shown, key, [one for one in keys if one != key], name)
    for pair in itertools.combinations(axes, 2):
        others = [other for other in keys if other not in pair]
        maps = list(_maps(results, frame, shown, pair, others, name))
        most = max(1, MOST_MAPS // math.comb(len(axes), 2))
        blocks += maps[:most]
        if left := len(maps[most:]):
            text = f"{left} more heat maps of {pair[0]} and {pair[1]} are left out."
            blocks.append(Paragraph(f"{text} results.csv has their data."))
    return blocks


def _measured(
    frame: pd.DataFrame, shown: list[Column], keys: tuple[str, ...]
) -> Iterator[tuple[Column, pd.DataFrame]]:
    """Each score that these keys can change, with the rows that have them all."""
    for key in keys:
        frame = frame[
            frame.groupby(["scheme", "attack"])[key].transform("nunique", dropna=False) > 1
        ]
    for score in shown:
        column = score.name
        rows = frame.dropna(subset=column)
        if column in SERVERS and len(rows):
            if any(key.startswith("attack.") for key in keys):
                continue
            rows = undisturbed(rows)
        if len(rows) and not (column in UNLESS_CONSTANT and rows[column].nunique() < 2):
            yield score, rows


def _names(rows: pd.DataFrame, column: Column, keys: list[str]) -> "pd.Series[str]":
    if column.name in SERVERS or rows["attack"].nunique() == 1:
        return named(rows, "scheme", keys)
    schemes, attacks = labels(rows, keys)
    return schemes + " / " + attacks


def _subject(rows: pd.DataFrame, column: Column) -> str:
    """The score, and the attack if the curves' names do not give it."""
    alone = column.name not in SERVERS and set(rows["attack"]) != {"none"}
    alone &= rows["attack"].nunique() == 1
    return column.label + (f" (attack: {rows['attack'].iloc[0]})" if alone else "")


def _lines(
    results: StoredRun,
    frame: pd.DataFrame,
    scores: list[Column],
    key: str,
    others: list[str],
    name: str,
) -> Iterator[Block]:
    for column, rows in _measured(frame, scores, (key,)):
        names = _names(rows, column, others)
        caption = f"{_subject(rows, column)} against {key}, with 95% intervals over trials."
        for some in _pages(rows["scheme"], names):
            shown, title = names.isin(some), f"{name}-{column.name}-by-{key}"
            axis = setting_name(key, results)
            yield from line_plot(title, caption, rows[shown], names[shown], key, column, axis)


def _pages(schemes: "pd.Series[str]", names: "pd.Series[str]") -> list[list[str]]:
    """The curves of each plot. A scheme's curves stay together if they fit."""
    pages: list[list[str]] = []
    for _, own in names.groupby(schemes, sort=False):
        curves = list(own.unique())
        if pages and len(pages[-1]) + len(curves) <= MOST_CURVES:
            pages[-1] += curves
        else:
            pages += [curves[at : at + MOST_CURVES] for at in range(0, len(curves), MOST_CURVES)]
    return pages


def _maps(
    results: StoredRun,
    frame: pd.DataFrame,
    scores: list[Column],
    pair: tuple[str, str],
    others: list[str],
    name: str,
) -> Iterator[HeatMap]:
    for column, rows in _measured(frame, scores, pair):
        for label, own in groups(rows, _names(rows, column, others)):
            x, y = (_ticks(own[key]) for key in pair)
            means = own.groupby([own[key].map(value_text) for key in pair[::-1]])[
                column.name
            ].mean()
            yield HeatMap(
                f"{name}-{column.name}-map-{label}",
                f"{_subject(rows, column)}: the mean for {label}, by {pair[0]} and {pair[1]}.",
                setting_name(pair[0], results),
                setting_name(pair[1], results),
                column.axis,
                x,
                y,
                means.unstack().reindex(index=y, columns=x).to_numpy() * column.scale,
            )


def _ticks(values: "pd.Series[Any]") -> list[str]:
    return list((values.sort_values() if is_numeric(values) else values).map(value_text).unique())
