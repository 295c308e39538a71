"""How well a round served the server, and what it cost."""

from typing import Any

import numpy as np

from secagg_bench.aggregators.base import Result, Round
from secagg_bench.scoring.errors import nmse_db
from secagg_bench.transcripts.base import as_transcript


def server_scores(round: Round, result: Result) -> dict[str, Any]:
    clients = list(result.contributors)
    rows = slice(None) if len(clients) == len(round.updates) else clients  # a slice copies nothing
    raw, sent = (round.mean_of(vectors[rows], clients) for vectors in (round.updates, result.sent))
    cost = result.cost
    scores = {
        "mean_nmse_db": float(nmse_db(result.mean, raw)),
        "decode_nmse_db": float(nmse_db(result.mean, sent)),
        "sent_nmse_db": float(nmse_db(sent, raw)),
        "mean_max_error": float(np.abs(result.mean - raw).max()),
        "union_support": int(result.sent[rows].any(axis=0).sum()),
        "dimension": len(raw),
        "clients": len(round.updates),
        "contributors": len(clients),
        "uplink_bytes": cost.uplink_bytes,
        "channel_uses": cost.channel_uses,
        "channel_uses_shared": cost.channel_uses_shared,
        "energy": cost.energy,
        "snr_db": cost.snr_db,
        "seconds": cost.seconds,
    }
    if cost.protocol is not None:
        scores["downlink_bytes"] = cost.protocol.downlink_bytes
        scores["client_seconds"] = cost.protocol.client_seconds
        scores["server_seconds"] = cost.protocol.server_seconds
    return scores | as_transcript(result.transcript).scores(len(raw))
