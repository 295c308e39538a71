"""Keeps the radio out of a report on digital schemes alone."""

import re
from dataclasses import replace

from secagg_bench.results.table import StoredRun

RADIO_COLUMNS = (
    *("channel_uses", "channel_uses_shared", "energy", "snr_db"),
    *("cond_server", "cond_attacker"),
)
RADIO_SENTENCE = re.compile(r" ?Over the air\b.*?\.(?= |$)")


def has_radio(results: StoredRun) -> bool:
    """Runs that were stored without the column `analogue` may have."""
    asked = any("federation.snr_db" in entry.overridden for entry in results.manifest.cells)
    return asked or results.full["analogue"].max() != 0


def suited(results: StoredRun, text: str) -> str:
    """Without a radio, the sentences that begin with "Over the air" go."""
    return text if has_radio(results) else RADIO_SENTENCE.sub("", text).strip()


def shown(results: StoredRun) -> StoredRun:
    """The run, less the columns that only a comparison with the radio needs."""
    if has_radio(results):
        return results
    empty = dict.fromkeys(RADIO_COLUMNS)
    trials = {
        key: [replace(one, row=one.row | empty) for one in own]
        for key, own in results.trials.items()
    }
    return replace(results, trials=trials)
