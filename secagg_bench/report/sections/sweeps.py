"""A line plot for each swept key, and heat maps for a pair of them."""

import itertools
from collections.abc import Iterator

import pandas as pd

from secagg_bench.experiment.results import Results
from secagg_bench.report.document import Block, HeatMap
from secagg_bench.report.frames import groups, labels, line_plot, named, value_text, varying
from secagg_bench.report.metrics import METRICS
from secagg_bench.report.sections.service import undisturbed

SERVERS = ("mean_nmse_db", "channel_uses", "finished")
OTHERS = ("client_sent_nmse_db", "images_identified", "epsilon_lower")
OTHERS_TOO = ("accuracy", "breaking_point", "cond_true")
MOST_CURVES, MOST_MAPS = 8, 12


def sweeps(results: Results, frame: pd.DataFrame, name: str) -> list[Block]:
    keys = varying(results, frame)
    frame = frame.assign(finished=1 - frame["aborted_rounds"] / frame["rounds"])
    blocks: list[Block] = []
    for key in keys:
        blocks += _lines(frame, key, [other for other in keys if other != key], name)
    maps = (
        one for pair in itertools.combinations(keys, 2) for one in _maps(frame, pair, keys, name)
    )
    return [*blocks, *itertools.islice(maps, MOST_MAPS)]


def _measured(frame: pd.DataFrame, keys: tuple[str, ...]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each score that these keys can change, with the rows that have them all."""
    for key in keys:
        frame = frame[
            frame.groupby(["scheme", "attack"])[key].transform("nunique", dropna=False) > 1
        ]
    for column in (*SERVERS, *OTHERS, *OTHERS_TOO):
        rows = frame.dropna(subset=column)
        if column in SERVERS and any(key.startswith("attack.") for key in keys):
            continue
        if column in SERVERS[1:] and rows[column].nunique() < 2:
            continue
        if len(rows):
            yield column, undisturbed(rows) if column in SERVERS[:2] else rows


def _names(rows: pd.DataFrame, column: str, keys: list[str]) -> "pd.Series[str]":
    if column in SERVERS[:2] or rows["attack"].nunique() == 1:
        return named(rows, "scheme", keys)
    schemes, attacks = labels(rows, keys)
    return schemes + " / " + attacks


def _lines(frame: pd.DataFrame, key: str, others: list[str], name: str) -> Iterator[Block]:
    for column, rows in _measured(frame, (key,)):
        names = _names(rows, column, others)
        caption = f"{METRICS[column].name} against {key}, with 95% intervals over trials."
        for start in range(0, names.nunique(), MOST_CURVES):
            some = names.isin(names.unique()[start : start + MOST_CURVES])
            yield from line_plot(
                f"{name}-{column}-by-{key}", caption, rows[some], names[some], key, column
            )


def _maps(
    frame: pd.DataFrame, pair: tuple[str, str], keys: list[str], name: str
) -> Iterator[HeatMap]:
    others = [key for key in keys if key not in pair]
    for column, rows in _measured(frame, pair):
        metric = METRICS[column]
        for label, own in groups(rows, _names(rows, column, others)):
            x, y = (own[key].map(value_text) for key in pair)
            means = own.groupby([y, x])[column].mean().unstack()
            means = means.reindex(index=y.unique(), columns=x.unique()) * metric.scale
            yield HeatMap(
                f"{name}-{column}-{label}",
                f"{metric.name} for {label}: the mean over trials.",
                *pair,
                metric.axis,
                list(means.columns),
                list(means.index),
                means.to_numpy(),
            )
