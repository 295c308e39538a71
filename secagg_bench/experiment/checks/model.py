"""Is the attacker's model right? Rounds on known updates, less what that model predicts.

The trial with the server's largest error is played again at its real size, and its first two rounds
under up to 31 other secret seeds. What is left must have the declared variance and covariance
within a factor of 1.5, be independent across entries and rounds, cover every entry, and change with
the seed. Departures under a tenth of the signal's power are tolerated, so fine rounding passes, and
updates that saturate or round away fail. An attacker with the server's view must also get the mean
within 3 dB of the server. A view without a linear model is believed if the server's own passes.
"""

import math
from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np

from secagg_bench.aggregators.base import Aggregator, Result, Round
from secagg_bench.base.arrays import Floats, mean_of_rows
from secagg_bench.experiment.checks.residuals import AGAIN, Residuals
from secagg_bench.federation.loop import Played
from secagg_bench.linear.estimation import decode_mean
from secagg_bench.linear.groups import outright
from secagg_bench.linear.observation import Observation
from secagg_bench.scoring.errors import largest_entries, nmse_db
from secagg_bench.scoring.updates import EXPOSED_DB
from secagg_bench.transcripts.base import Insider, View

MOST_REPLICAS = 32
# The attacker's decoder may trail the server's own by this much, or reach this level.
TRAILING_DB, ENOUGH_DB = 3, -25


def model_fault(replay: Callable[[int], Iterable[Played]], scheme: Aggregator) -> str | None:
    """What is false in the model, or None. Each `replay` differs in the scheme's secrets alone."""
    residuals = Residuals()
    for replica in range(MOST_REPLICAS):
        for index, played in enumerate(islice(replay(replica), AGAIN if replica else None)):
            seen = played.view.linear()
            if played.round is not None and played.result is not None:
                if replica == index == 0 and (
                    fault := _altered(played.round.updates, played.sent, scheme)
                    or trailing(played.round, played.result)
                ):
                    return fault
                if isinstance(seen, str):  # believed only if the server's view has a true model
                    seen = at_server(played.round, played.result)
                    if isinstance(seen, str):
                        return f"Not even the server's view has a linear model: {seen}"
            if not isinstance(seen, str):
                residuals.add(seen, played.sent, replica, index)
        if residuals.enough:
            break
    return residuals.fault()


def at_server(round: Round, result: Result) -> Observation | str:
    """The equations of whoever holds all that the server holds, and the key to its result."""
    heard = result.transcript.view(Insider(oracle=True, shared_key=True), np.random.default_rng(0))
    clients, dimension = round.updates.shape
    return View(tuple(range(clients)), round.weights, dimension, heard, {}).linear()


def trailing(round: Round, result: Result) -> str | None:
    """A transcript that lacks some of what the server used would make the scheme look private."""
    members = list(result.contributors)
    truth, seen = round.mean_of(result.sent[members], members), at_server(round, result)
    shares = round.weights * np.isin(np.arange(len(round.weights)), members)
    found: Floats
    if isinstance(seen, str):
        found = np.zeros(len(truth))
    elif outright(seen):
        found = mean_of_rows(seen.values.real, (seen.gains[0] != 0) @ shares)
    else:
        found = decode_mean(seen, shares / shares.sum())
    attacker, server = (float(nmse_db(mean, truth)) for mean in (found, result.mean))
    if math.isnan(server) or attacker <= max(server + TRAILING_DB, ENOUGH_DB):
        return None
    return (
        f"The server gets the mean to {server:.0f} dB but an attacker with its transcript only to "
        f"{attacker:.0f} dB, so the scheme would look private. Record the uploads in the update's "
        "units, in the order of their senders."
    )


def _altered(updates: Floats, sent: Floats, scheme: Aggregator) -> str | None:
    """Scores are against `sent`, which may differ from the updates only as the scheme declares."""
    told = scheme.disclosure
    clips = told.clip_norm or scheme.guarantee(*updates.shape).sensitivity
    if sent is updates or told.record_clip is not None:
        return None
    errors = []
    for raw, shaped in zip(updates, sent, strict=True):
        raw = np.where(shaped == 0, 0.0, raw) if told.sparsifies else raw.astype(float)
        raw = told.signed(raw)
        if clips and raw.any() and shaped.any():
            raw *= min(float(np.linalg.norm(shaped) / np.linalg.norm(raw)), 1)
        rest = ~largest_entries(raw)
        errors += [nmse_db(shaped, raw), nmse_db(shaped[rest], raw[rest])]
    if not np.any(np.array(errors) > EXPOSED_DB):
        return None
    return (
        "An update was lost before it was sent, by more than the sparsifying, clipping or signs "
        "that the scheme's `disclosure` declares. Losing it is no protection."
    )
