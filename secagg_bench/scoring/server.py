"""How well a round served the server, and what it cost."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from secagg_bench.base.arrays import Floats, blocks
from secagg_bench.base.column import Column
from secagg_bench.scoring.errors import decided, nmse_db
from secagg_bench.scoring.score import Score

if TYPE_CHECKING:
    from secagg_bench.aggregators.base import Disclosure, Result, Round


class ServerScore(Score):
    """From the first round that gave a mean."""

    title = "The server's result"
    columns = (
        Column(
            "mean_nmse_db",
            "Server's error on the mean",
            "against the true mean of the honest updates that went in",
            "dB",
            heading="server's error",
        ),
        Column(
            "sent_nmse_db",
            "Loss before sending",
            "what sparsifying, clipping or taking signs does to the mean",
            "dB",
        ),
        Column(
            "decode_nmse_db",
            "Decoding error",
            "the server's, against the mean of what clients sent, or their exact vote without ties",
            "dB",
        ),
        Column(
            "union_support",
            "Union support",
            "how many entries at least one client sent, if each keeps only its largest",
            "count",
        ),
        Column("mean_max_error", "Largest error", "in any entry of the mean", tabled=False),
        Column(
            "quantisation_step", "Quantisation step", "of the fixed-point encoding", tabled=False
        ),
        Column(
            "saturated", "Saturated", "entries cut to the encoding's range", "count", tabled=False
        ),
        Column("clipped", "Clipped", "clients whose update was shrunk", "count", tabled=False),
        Column("refusals", "Refusals", "clients that aborted the protocol", "count", tabled=False),
        Column(
            "excess_dropouts",
            "Excess dropouts",
            "dropouts beyond those that a sparse graph was sized for",
            "count",
            tabled=False,
        ),
        Column("analogue", "Over the air", "1 if signals add up in the air", "count", tabled=False),
        Column("clients", "Clients", "in the round", "count", tabled=False),
        Column("contributors", "Contributors", "clients in the mean", "count", tabled=False),
        Column("dimension", "Entries", "d, of an update", "count", tabled=False),
        Column("rounds", "Rounds", "that were played", "count", tabled=False),
        Column("aborted_rounds", "Aborted rounds", "those that gave no mean", tabled=False),
    )


class CostScore(Score):
    title = "Cost of a round"
    columns = (
        Column("uplink_bytes", "Bytes up per client", "what a client uploads in a round"),
        Column("downlink_bytes", "Bytes down per client", "of the masking protocol", tabled=False),
        Column(
            "message_rounds",
            "Message rounds",
            "the longest chain of messages in a round",
            "count",
            tabled=False,
        ),
        Column(
            "helper_bytes",
            "Helpers' bytes",
            "what parties other than clients and server send",
            tabled=False,
        ),
        Column("setup_bytes", "Set-up bytes", "per client, once for all rounds", tabled=False),
        Column(
            "channel_uses",
            "Channel uses",
            "the numbers put on the air by all clients, with digital clients taking turns",
        ),
        Column(
            "channel_uses_shared",
            "Uses at sum capacity",
            "channel uses if all clients send at once",
        ),
        Column("energy", "Energy over noise", "radiated by all clients, over the noise's variance"),
        Column("snr_db", "SNR", "the signal-to-noise ratio behind channel uses and energy", "dB"),
        Column("seconds", "CPU seconds", "of all parties in a round", digits=2),
        Column(
            "client_seconds", "CPU seconds per client", "in the protocol", digits=2, tabled=False
        ),
        Column(
            "server_seconds", "CPU seconds at the server", "in the protocol", digits=2, tabled=False
        ),
    )


def decode_nmse_db(estimate: Floats, mean: Floats, told: Disclosure) -> float:
    """Against what a perfect channel would give for this `mean` of what was sent."""
    if not told.majority:
        return float(nmse_db(estimate, mean))
    votes = decided(mean)
    return float(nmse_db(estimate[votes], told.signed(mean[votes])))


def server_scores(round: Round, result: Result, told: Disclosure) -> dict[str, Any]:
    everyone = list(result.contributors)
    clients = [one for one in everyone if one not in round.poisoners] or everyone
    rows = slice(None) if len(clients) == len(round.updates) else clients  # a slice copies nothing
    raw = sent = round.mean_of(round.updates[rows], clients)
    if result.sent is not round.updates:
        sent = round.mean_of(result.sent[rows], clients)
    cost = result.cost
    scores = {
        "mean_nmse_db": float(nmse_db(result.mean, raw)),
        "decode_nmse_db": decode_nmse_db(result.mean, sent, told),
        "sent_nmse_db": float(nmse_db(sent, raw)),
        "mean_max_error": float(
            np.max([np.abs(result.mean[at] - raw[at]).max() for at in blocks(len(raw))])
        ),
        "union_support": int(result.sent[rows].any(axis=0).sum()),
        "dimension": len(raw),
        "analogue": int(result.transcript.analogue),
        "clients": len(round.updates),
        "contributors": len(everyone),
        "uplink_bytes": cost.uplink_bytes,
        "message_rounds": cost.message_rounds,
        "helper_bytes": cost.helper_bytes,
        "setup_bytes": cost.setup_bytes,
        "channel_uses": cost.channel_uses,
        "channel_uses_shared": cost.channel_uses_shared,
        "energy": cost.energy,
        "snr_db": cost.snr_db,
        "seconds": cost.seconds,
    }
    if told.clip_norm is not None:
        pairs = ((round.updates[one], result.sent[one]) for one in clients)
        scores["clipped"] = sum(
            bool(np.linalg.norm(shaped) < 0.999 * np.linalg.norm(raw[shaped != 0]))
            for raw, shaped in pairs
        )
    if cost.protocol is not None:
        scores["downlink_bytes"] = cost.protocol.downlink_bytes
        scores["client_seconds"] = cost.protocol.client_seconds
        scores["server_seconds"] = cost.protocol.server_seconds
    return scores
