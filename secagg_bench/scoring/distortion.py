"""The measures of over-the-air computation: errors on the mean symbol, and their closed forms."""

from dataclasses import dataclass

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.column import Column
from secagg_bench.linear.observation import Observation
from secagg_bench.linear.subcarriers import hermitian, mix, precise, solve, unpair
from secagg_bench.scoring.errors import FLOOR_DB, decided, nmse_db
from secagg_bench.scoring.score import Score

MSE = "of the best linear estimate of the clients' mean symbol, over that mean's power"
SIGNS = "how often that estimate has the wrong sign, ties aside"
CLOSED_MSE = "the mean squared error that follows from the gains and noise that the scheme declares"
CLOSED_SIGNS = "the rate of wrong signs that the Gaussian tail gives"
BITS = "mutual information in bits per symbol, if symbols and noise were Gaussian"


class DistortionScore(Score):
    title = "Distortion, on independent Gaussian updates"
    columns = (
        Column("server_mse_db", "Server's mean squared error", MSE, "dB", heading="server's MSE"),
        Column("server_mse_closed_db", "Server's closed form", CLOSED_MSE, "dB", tabled=False),
        Column(
            "attacker_mse_db", "Attacker's mean squared error", MSE, "dB", heading="attacker's MSE"
        ),
        Column("attacker_mse_closed_db", "Attacker's closed form", CLOSED_MSE, "dB", tabled=False),
        Column("mse_gap_db", "Gap", "the attacker's error less the server's", "dB"),
        Column("server_sign_errors", "Server's sign-error rate", SIGNS),
        Column("server_sign_errors_closed", "Server's Gaussian tail", CLOSED_SIGNS, tabled=False),
        Column("attacker_sign_errors", "Attacker's sign-error rate", SIGNS),
        Column(
            "attacker_sign_errors_closed", "Attacker's Gaussian tail", CLOSED_SIGNS, tabled=False
        ),
        Column("gaussian_bits_mean", "Gaussian information on the mean", f"its {BITS}"),
        Column(
            "gaussian_bits_client",
            "Gaussian information on a client",
            f"its {BITS}, for the client that it hears best",
        ),
    )


@dataclass(frozen=True)
class MeanErrors:
    mse_db: float
    mse_closed_db: float
    sign_errors: float
    sign_errors_closed: float
    bits_mean: float
    bits_client: float

    @classmethod
    def of(cls, seen: Observation, sent: Floats, shares: Floats) -> "MeanErrors":
        """For Σ shares·X·sent, by a receiver that knows the power of these independent clients.

        The error is 1 − aᵀHᴴ(HHᴴ + N/P)⁻¹Ha / aᵀa on each subcarrier, for the shares a.
        """
        from scipy.special import ndtr

        symbols = seen.compression.apply(sent).astype(float)
        truth, power = shares @ symbols, np.mean(symbols[shares > 0] ** 2)
        gains = seen.gains
        filters = hermitian(solve(gains @ hermitian(gains) + seen.disturbance / power, gains))
        left = np.eye(len(shares)) - (filters @ gains).real  # each subcarrier's error covariance
        values = precise(seen.values)
        estimate = unpair(mix(shares[None] @ filters, values), len(truth))[0]

        on = np.arange(len(truth)) // (2 if seen.paired else 1) % len(gains)
        least = 10 ** (FLOOR_DB / 10)
        errors = (shares @ left @ shares / (shares @ shares)).clip(least, 1)[on]
        each = np.log2(np.diagonal(left, axis1=1, axis2=2).clip(least, 1))
        signed = decided(truth)
        margins = np.abs(truth) * np.sqrt((1 / errors - 1) / (power * shares @ shares))
        return cls(
            float(nmse_db(estimate, truth)),
            float(10 * np.log10(errors.mean())),
            float(np.mean(1 - np.sign(estimate * truth)[signed]) / 2),
            float(ndtr(-margins[signed]).mean()),
            float(abs(np.log2(errors).mean()) / 2),
            float(abs((np.bincount(on, minlength=len(gains)) @ each).min()) / len(on) / 2),
        )

    def errors(self, whose: str) -> dict[str, float]:
        return {f"{whose}_{name}": one for name, one in vars(self).items() if "bits" not in name}
