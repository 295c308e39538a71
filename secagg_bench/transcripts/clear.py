"""Transcripts that hide nothing, so that each is its own view."""

from dataclasses import dataclass, field, replace

import numpy as np

from secagg_bench.base.arrays import Floats, mean_of_rows, rows_of
from secagg_bench.base.errors import InputError
from secagg_bench.linear.compression import Compression, Identity
from secagg_bench.linear.observation import Observation
from secagg_bench.ota.forward import ForwardModel
from secagg_bench.transcripts.base import Access, Heard, MeanNoise, Transcript, View
from secagg_bench.transcripts.cost import Cost
from secagg_bench.transcripts.sums import NO_SUM, Sums


def check_covariance(name: str, covariance: Floats, count: int) -> None:
    if np.iscomplexobj(covariance):
        raise InputError(f"{name} must be real, as the clients' symbols are.")
    shared = np.asarray(covariance, float)
    if shared.shape != (count, count) or not np.isfinite(shared).all():
        raise InputError(
            f"{name} needs a finite row and column for each of {count} contributors, "
            f"not the shape {shared.shape}."
        )
    rounding = 1e-6 * np.abs(shared).max(initial=0)
    if np.abs(shared - shared.T).max() > rounding or np.linalg.eigvalsh(shared)[0] < -rounding:
        raise InputError(f"{name} must be symmetric, with no negative eigenvalue.")


@dataclass(frozen=True)
class ClearUploads(Transcript, Heard):
    """Each contributor sent its vector over a digital link that anyone can read."""

    contributors: tuple[int, ...]
    uploads: Floats  # (contributors, s), in the units of the update
    compression: Compression | None = None  # the matrix applied first, if any
    noise_variance: float = 0.0  # of what each client added to each entry
    bits: float = 32.0  # on the wire, per entry
    # (contributors, contributors) per entry, of noise or masks that clients share, on top of that.
    noise_covariance: Floats | None = None

    def __post_init__(self) -> None:
        if self.noise_covariance is not None:
            check_covariance("noise_covariance", self.noise_covariance, len(self.contributors))

    def cost(self, snr_db: float) -> Cost:
        clients, entries = self.uploads.shape
        return Cost.of_bytes(np.full(clients, entries * self.bits / 8), snr_db)

    def view(self, access: Access, rng: np.random.Generator) -> Heard:
        return self

    def shows_mean(self) -> bool:
        return True

    def mean_noise(self, mean: Floats, shares: Floats) -> MeanNoise:
        # Any other rule, such as a median, may tell more of one client than the average does.
        averaged = self.compression is None and np.allclose(
            mean_of_rows(self.uploads, shares), mean
        )
        noise = MeanNoise.of_shares(shares, self.noise_variance)
        if averaged or not self.noise_variance:
            return noise
        if self.compression is not None:
            return MeanNoise.of_shares(shares, 0.0)
        return MeanNoise(noise.variance, np.full(len(shares), 1 / self.noise_variance))

    def forward_model(self, dimension: int) -> ForwardModel:
        matrix = self.compression or Identity(dimension)
        return ForwardModel(matrix, np.ones(len(self.contributors)), 0.0)

    def raw(self) -> Floats:
        return self.uploads.ravel()

    def linear(self, view: View) -> Observation | str:
        honest = {at: one for at, one in enumerate(self.contributors) if one not in view.own_sent}
        if not honest:
            return NO_SUM
        mixing = np.zeros((len(honest), len(view.clients)))
        mixing[np.arange(len(honest)), list(honest.values())] = 1
        matrix, noise = self.compression or Identity(view.dimension), np.eye(len(honest))
        values = rows_of(np.asarray(self.uploads), list(honest))
        seen = Observation(values, mixing, matrix, self.noise_variance * noise)
        if self.noise_covariance is None:
            return seen
        return self._with_shared_noise(seen, np.asarray(self.noise_covariance, float), view)

    def _with_shared_noise(self, seen: Observation, shared: Floats, view: View) -> Observation:
        """Colluders know their own noise, and so the part of the others' that goes with it."""
        known = np.isin(self.contributors, list(view.own_sent))
        values, left = seen.values, shared[~known][:, ~known]
        if known.any():
            sent = np.stack([view.own_sent[one] for one in np.compress(known, self.contributors)])
            theirs = self.uploads[known] - seen.compression.apply(sent)
            own = shared[known][:, known] + self.noise_variance * np.eye(known.sum())
            gain = shared[~known][:, known] @ np.linalg.pinv(own, 1e-12, hermitian=True)
            values, left = values - gain @ theirs, left - gain @ shared[known][:, ~known]
        variances, axes = np.linalg.eigh(left)
        left = axes * variances.clip(0) @ axes.T
        return replace(seen, values=values, noise_covariance=seen.noise_covariance + left)


@dataclass(frozen=True)
class TrustedUploads(ClearUploads):
    """Clear uploads, to whose mean the server added noise."""

    added: MeanNoise = field(kw_only=True)

    def mean_noise(self, mean: Floats, shares: Floats) -> MeanNoise:
        return self.added


@dataclass(frozen=True)
class MeanOnly(Transcript, Heard):
    """A trusted party revealed the weighted mean and nothing else."""

    contributors: tuple[int, ...]
    mean: Floats  # (d,)

    def cost(self, snr_db: float) -> Cost:
        return Cost()

    def view(self, access: Access, rng: np.random.Generator) -> Heard:
        return self

    def shows_mean(self) -> bool:
        return True

    def raw(self) -> Floats:
        return self.mean

    def linear(self, view: View) -> Observation | str:
        return Sums(self.mean, {self.contributors: self.mean}).linear(view)
