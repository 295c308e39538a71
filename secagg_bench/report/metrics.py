"""How each score is named and written."""

import math
from dataclasses import dataclass

import pandas as pd

from secagg_bench.report.document import Cell
from secagg_bench.scoring.intervals import Interval, mean_interval

NOTHING = "–"


def number(value: float, digits: int = 3) -> str:
    """`digits` significant figures, with separators and a true minus sign."""
    if pd.isna(value):
        return NOTHING
    if math.isinf(value):
        return "∞"
    rounded = float(f"{value:.{digits}g}")
    text = f"{rounded:,.0f}" if 1000 <= abs(rounded) < 1e9 else f"{rounded + 0:.{digits}g}"
    return text.replace("-", "−")


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str = ""  # "dB", "%" (of a fraction), "count" or "" (any positive quantity)
    digits: int = 3

    @property
    def axis(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit in ("dB", "%") else self.name

    @property
    def scale(self) -> float:
        return 100 if self.unit == "%" else 1

    def bare(self, value: float) -> str:
        if not math.isfinite(value) or not self.unit:
            return number(value, self.digits)
        places = 1 if self.unit == "dB" else max(self.digits - 3, 0)
        return f"{round(value * self.scale, places) + 0:,.{places}f}".replace("-", "−")

    def text(self, value: float) -> str:
        suffix = {"dB": " dB", "%": "%"}.get(self.unit, "") if math.isfinite(value) else ""
        return self.bare(value) + suffix

    def span(self, values: "pd.Series[float] | list[float]") -> str:
        """One value, or the range of several."""
        low, high = min(values), max(values)
        return (
            self.text(low)
            if self.bare(low) == self.bare(high)
            else (f"{self.bare(low)} to {self.text(high)}")
        )

    def interval(self, values: "pd.Series[float]") -> Interval:
        least = -math.inf if self.unit == "dB" else 0
        return mean_interval(values, least, 1 if self.unit == "%" else math.inf)

    def cell(self, values: "pd.Series[float]") -> Cell:
        """The mean over trials, above its interval where that shows."""
        found = self.interval(values)
        if math.isnan(found.value):
            return Cell(NOTHING)
        low, high = self.bare(found.low), self.bare(found.high)
        return Cell(self.text(found.value), found.value, "" if low == high else f"{low} to {high}")


METRICS = {
    "mean_nmse_db": Metric("Server's error on the mean", "dB"),
    "decode_nmse_db": Metric("Decoding error", "dB"),
    "sent_nmse_db": Metric("Loss before sending", "dB"),
    "union_support": Metric("Union support", "count"),
    "contributors": Metric("Contributors", "count"),
    "rounds": Metric("Rounds", "count"),
    "aborted_rounds": Metric("Aborted rounds"),
    "cond_server": Metric("Server's condition number"),
    "cond_attacker": Metric("Her condition number"),
    "cond_true": Metric("cond(L)", digits=4),
    "cond_bound": Metric("Bound (15)", digits=4),
    "cond_mean": Metric("cond(Y)", digits=4),
    "cond_mean_bound": Metric("Bound (26)", digits=4),
    "coherence": Metric("Coherence"),
    "welch_bound": Metric("Welch bound"),
    "attacker_rank": Metric("Her rank", "count"),
    "attacker_mean_nmse_db": Metric("Her error on the mean", "dB"),
    "client_nmse_db": Metric("Her error on a raw update", "dB"),
    "client_nmse_ideal_db": Metric("The same, ideal aggregator", "dB"),
    "client_sent_nmse_db": Metric("Her error on a client", "dB"),
    "client_sent_nmse_worst_db": Metric("Her error on the worst-off client", "dB"),
    "images_identified": Metric("Images identified", "%"),
    "images_identified_ideal": Metric("On the ideal aggregator", "%"),
    "images_identified_plain": Metric("With no protection", "%"),
    "images_identified_honest": Metric("From an honest mean", "%"),
    "images_identified_chance": Metric("By chance", "%"),
    "images_attributed": Metric("Tied to their client", "%"),
    "images_exact": Metric("Recovered exactly", "%"),
    "psnr_db": Metric("PSNR", "dB"),
    "psnr_baseline_db": Metric("PSNR of the class mean", "dB"),
    "label_overlap": Metric("Labels counted", "%"),
    "label_overlap_baseline": Metric("Labels guessed blind", "%"),
    "epsilon_lower": Metric("Audited ε, at least"),
    "epsilon_lower_ideal": Metric("On the ideal aggregator"),
    "epsilon_ceiling": Metric("Most that it could show"),
    "epsilon_analytic": Metric("Analytic ε"),
    "tpr_at_1pct_fpr": Metric("Found at 1% false alarms", "%", 4),
    "tpr_at_0.1pct_fpr": Metric("Found at 0.1%", "%", 4),
    "uplink_bytes": Metric("Bytes up per client"),
    "downlink_bytes": Metric("Bytes down per client"),
    "channel_uses": Metric("Channel uses"),
    "channel_uses_shared": Metric("Uses at sum capacity"),
    "energy": Metric("Energy over noise"),
    "snr_db": Metric("SNR", "dB"),
    "seconds": Metric("CPU seconds", digits=2),
    "client_seconds": Metric("CPU seconds per client", digits=2),
    "server_seconds": Metric("CPU seconds at the server", digits=2),
    "accuracy": Metric("Held-out accuracy", "%", 4),
    "breaking_point": Metric("Breaking point"),
    "finished": Metric("Rounds that gave a mean", "%"),
}
