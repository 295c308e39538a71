"""How much of the private rows was reproduced, beside what luck would give."""

from typing import Any

import numpy as np

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.cache import Arrays
from secagg_bench.base.column import Column
from secagg_bench.workloads.records import MOST_RECORDS, Held, Reconstruction, Records
from secagg_bench.workloads.tables.schema import Schema

GALLERY_ROWS = 4
TOLERANCE = 0.01  # of a column's standard deviation, within which a number is right


COLUMNS = (
    Column(
        "fields_right",
        "Fields right",
        "categories, labels, and numbers within 1% of a deviation, after one-to-one matching",
        "%",
        heading="fields",
    ),
    Column("fields_right_chance", "By chance", "fields right in rows that nobody held", "%"),
)


def table_scores(
    found: Reconstruction, held: Held, public: Records, schema: Schema
) -> tuple[dict[str, Any], Arrays]:
    """The scores on the targets' first rows, and a few of those beside the recovered ones."""
    shares = held.private[:MOST_RECORDS]
    holders = np.repeat(np.arange(len(shares)), [len(one) for one in shares])[:MOST_RECORDS]
    private = Records.joined(shares).take(slice(MOST_RECORDS))
    unrelated = held.strangers(private)
    true, other, guesses = (
        schema.fields(rows.inputs, rows.labels) for rows in (private, unrelated, found)
    )
    matched = _matched(true, holders, guesses, found.owners)
    right = distances(true, matched) <= TOLERANCE
    lucky = distances(other, _matched(other, holders, guesses, found.owners)) <= TOLERANCE
    public = public.take(np.arange(len(guesses)) % len(public))
    others = Records.joined([held.test, held.decoys])
    blind = _matched(true, holders, schema.fields(public.inputs, public.labels), found.owners)
    scores = {
        "records_compared": len(private),
        "records_exact": float(right.all(axis=1).mean()),
        "records_exact_chance": _chance_of_copy(private, holders, others, found, schema),
        "fields_right": float(right.mean()),
        "fields_right_chance": float(lucky.mean()),
    }
    return scores, {
        "fields": np.array([one.name for one in (*schema.columns, schema.label)]),
        "private": np.array(schema.texts(true[:GALLERY_ROWS])),
        "recovered": np.array(schema.texts(matched[:GALLERY_ROWS])),
        "guessed": np.array(schema.texts(blind[:GALLERY_ROWS])),
        "wrong": ~right[:GALLERY_ROWS],
    }


def _chance_of_copy(
    rows: Records, holders: Integers, others: Records, found: Reconstruction, schema: Schema
) -> float:
    """How often the guesses would copy a row if any of the `others` of its class took its place.

    A lucky copy is rare, so one stranger for each row would mostly measure no chance at all.
    """
    used = np.isin(found.owners, holders) | (found.owners < 0)
    guesses, owners = schema.fields(found.inputs, found.labels)[used], found.owners[used]
    fields = schema.fields(others.inputs, others.labels)
    pairs = np.nonzero(np.abs(fields[:, -1, None] - guesses[:, -1]) <= TOLERANCE)
    for column in range(fields.shape[1] - 1):
        near = distances(fields[pairs[0], column], guesses[pairs[1], column]) <= TOLERANCE
        pairs = pairs[0][near], pairs[1][near]
    chances = []
    for holder, label in zip(holders, rows.strata, strict=True):
        copied = np.unique(pairs[0][np.isin(owners[pairs[1]], (holder, -1))])
        alike = others.strata == label
        chances.append(alike[copied].sum() / max(alike.sum(), 1))
    return float(np.mean(chances))


def distances(first: Floats, second: Floats) -> Floats:
    """Between `Schema.fields`, at most 1, which is what different categories get."""
    gaps = np.isnan(first) & np.isnan(second)
    return np.where(gaps, 0, np.fmin(np.abs(first - second), 1))


def _costs(rows: Floats, guesses: Floats) -> Floats:
    """(rows, guesses), on a logarithmic scale: one exact number says more than several near."""
    costs = np.zeros((len(rows), len(guesses)))
    for own, guessed in zip(rows.T, guesses.T, strict=True):
        costs += np.log1p(distances(own[:, None], guessed) / TOLERANCE)
    return costs


def _matched(rows: Floats, holders: Integers, guesses: Floats, owners: Integers) -> Floats:
    """A guess of its own for each row, from those for its holder or for nobody; else infinities."""
    from scipy.optimize import linear_sum_assignment

    allowed = (owners == holders[:, None]) | (owners < 0)
    guesses, allowed = guesses[used := allowed.any(axis=0)], allowed[:, used]
    chosen, picks = linear_sum_assignment(np.where(allowed, _costs(rows, guesses), 1e9))
    kept, matched = allowed[chosen, picks], np.full(rows.shape, np.inf)
    matched[chosen[kept]] = guesses[picks[kept]]
    return matched


def resemblance(found: Reconstruction, candidates: Records, schema: Schema, targets: int) -> Floats:
    """(targets, candidates): how near each is to the nearest row recovered for the target."""
    rows, guesses = (schema.fields(one.inputs, one.labels) for one in (candidates, found))
    worst = rows.shape[1] * np.log1p(1 / TOLERANCE)

    def nearest(owner: int) -> Floats:
        return np.asarray(_costs(rows, guesses[found.owners == owner]).min(axis=1, initial=worst))

    shared = nearest(-1)
    return -np.log1p([np.minimum(nearest(target), shared) for target in range(targets)])
