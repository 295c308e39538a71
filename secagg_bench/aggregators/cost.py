"""What a round costs, on one axis for analogue and digital schemes. The downlink is left out."""

from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.aggregators.transcripts import ClearUploads, Messages, Transcript, Waveforms
from secagg_bench.arrays import Floats
from secagg_bench.ota.digital import digital_cost
from secagg_bench.protocol import Costs, RoundRecord

DEFAULT_SNR_DB = 20.0


@dataclass(frozen=True)
class Cost:
    """A field that does not apply is None. Energy is in units of the receiver's noise variance."""

    seconds: float  # CPU time of all parties
    uplink_bytes: float | None = None  # per client
    channel_uses: float | None = None  # in all, with digital clients taking turns
    channel_uses_shared: float | None = None  # the same, with digital clients at sum capacity
    energy: float | None = None  # radiated by all clients
    snr_db: float | None = None  # at which the last three hold
    protocol: Costs | None = None  # bytes and CPU time per stage and party


def cost_of(transcript: Transcript | RoundRecord | None, snr_db: float, seconds: float) -> Cost:
    """Digital links run at `snr_db`; the digital side of an analogue scheme, at that scheme's."""
    match transcript:
        case ClearUploads(_, uploads, bits=bits):
            return _digital(np.full(len(uploads), uploads.shape[1] * bits / 8), snr_db, seconds)
        case Messages(record) | (RoundRecord() as record):  # the latter of a failed key exchange
            sent = record.costs.sent.sum(axis=0).astype(float)
            return replace(_digital(sent, snr_db, seconds), protocol=record.costs)
        case Waveforms():
            return _analogue(transcript, snr_db, seconds)
    return Cost(seconds)


def _digital(sent: Floats, snr_db: float, seconds: float, signalling: str = "real") -> Cost:
    cost = digital_cost(8 * sent, snr_db, signalling, noise_std=1.0)
    pilots = int(np.count_nonzero(sent))
    return Cost(
        seconds,
        uplink_bytes=float(sent.mean()),
        channel_uses=cost.orthogonal_uses + pilots,
        channel_uses_shared=cost.sum_capacity_uses + pilots,
        energy=cost.energy + pilots * 10 ** (snr_db / 10),
        snr_db=snr_db,
    )


def _analogue(waveforms: Waveforms, fallback_snr_db: float, seconds: float) -> Cost:
    air = waveforms.transmission
    # Power control needs every client's gain, even where the model takes it as known.
    pilots = max(air.pilot_uses, len(waveforms.senders))
    uses, energy, snr_db = float(air.channel_uses + pilots), None, air.radio.snr_db
    if air.noise_std and air.energy:
        if snr_db is None:
            power = air.radio.power_budget or np.vdot(air.symbols, air.symbols) / air.symbols.size
            snr_db = float(10 * np.log10(power / air.noise_std**2))
        energy = air.energy / air.noise_std**2 + pilots * 10 ** (snr_db / 10)
    if waveforms.key_exchange is None:
        return Cost(seconds, None, uses, uses, energy, snr_db)
    costs = waveforms.key_exchange.costs
    link_db = fallback_snr_db if snr_db is None else snr_db
    keys = _digital(costs.sent.sum(axis=0).astype(float), link_db, seconds, air.radio.signalling)
    return replace(
        keys,
        channel_uses=uses + (keys.channel_uses or 0),
        channel_uses_shared=uses + (keys.channel_uses_shared or 0),
        energy=None if energy is None else energy + (keys.energy or 0),
        protocol=costs,
    )
