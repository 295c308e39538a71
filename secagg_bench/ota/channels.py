"""Wireless channels from M clients to the antennas of one receiver."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np

from secagg_bench.base.arrays import Floats, Numbers
from secagg_bench.base.checks import check_count, check_number
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import Options, option
from secagg_bench.linear.subcarriers import repeat_to

FADINGS = ("none", "positive", "rayleigh", "rician")
# Clients are spread evenly over a ring from this fraction of the cell's radius to its edge.
NEAREST = 0.1


@dataclass(frozen=True)
class Link:
    """One draw of a channel."""

    gains: Numbers  # (B, antennas, M): what the signal meets
    estimate: Numbers  # the same, as the receiver knows it
    error_power: Floats  # (M,) the expected |gains − estimate|²
    fading: Numbers  # (B, M) at the first antenna, complex, before path loss
    path: Floats  # (M,) amplitudes


@dataclass(frozen=True)
class Channel(Options):
    """A law for channels. Fading has unit mean power, and path loss is 1 at the cell's edge."""

    fading: str = option(
        "none", "The paper's h > 0 is positive: the magnitude of Rayleigh fading.", choices=FADINGS
    )
    rician_k: float = option(4.0, "Power on the line of sight over scattered power.", at_least=0)
    subcarriers: int = option(1, "That fade independently.", at_least=1)
    path_loss_exponent: float = option(
        0.0, "Clients are spread over a cell.", at_least=0, at_most=10
    )
    estimate_error: float = option(
        0.0, "Standard deviation of the channel estimate, over the client's RMS gain.", at_least=0
    )
    phase_error: float = option(
        0.0, "Standard deviation of each client's drift since its pilot, in radians.", at_least=0
    )

    def memory(self, antennas: int, clients: int, dimension: int) -> float:
        """Roughly the bytes of one reception: gains, covariances and samples."""
        return 16.0 * antennas * (4 * self.subcarriers * (clients + antennas) + dimension)

    def pilot_uses(self, clients: int) -> int:
        """One pilot per client and subcarrier, unless the gains are known without any."""
        unknown = self.fading != "none" or self.path_loss_exponent or self.estimate_error
        return clients * self.subcarriers if unknown else 0

    def draw(
        self,
        antennas: int,
        clients: int,
        rng: np.random.Generator,
        *,
        near: Link | None = None,
        correlation: float = 0.0,
    ) -> Link:
        """A link whose first antennas do not depend on how many follow.

        Each antenna's fading has the given correlation with the first antenna of `near`.
        """
        check_count("antennas", antennas)
        check_number("correlation", correlation, at_least=0, at_most=1)
        scatter_rng, sight_rng, error_rng, client_rng = streams(rng, 4)
        shape = (antennas, self.subcarriers, clients)
        fading = _circular(scatter_rng, shape)
        if self.fading == "rician":
            sight = np.exp(2j * np.pi * sight_rng.random((antennas, clients)))
            fading = (math.sqrt(self.rician_k) * sight + fading) / math.sqrt(self.rician_k + 1)
        path = client_rng.uniform(NEAREST**2, 1, clients) ** (-self.path_loss_exponent / 4)
        if near is not None and correlation:
            count = math.lcm(len(fading), len(near.fading))
            shared = correlation * repeat_to(near.fading, count)[:, None]
            fading = shared + math.sqrt(1 - correlation**2) * repeat_to(fading, count)
            path = near.path**correlation * path ** (1 - correlation)
        if self.fading == "none":
            fading = np.ones_like(fading)
        error = repeat_to(_circular(error_rng, shape), len(fading))
        gains = fading
        if self.fading in ("none", "positive"):
            gains, error = np.abs(fading), math.sqrt(2) * error.real
        estimate = (gains + self.estimate_error * error) * path
        if self.phase_error:
            gains = gains * np.exp(1j * self.phase_error * client_rng.standard_normal(clients))
        error_power = self.estimate_error**2 - 2 * math.expm1(-(self.phase_error**2) / 2)
        return Link(gains * path, estimate, error_power * path**2, fading[:, 0], path)


@dataclass(frozen=True)
class Listener(Options):
    """A receiver other than the server."""

    antennas: int = option(1, "At the eavesdropper.", at_least=1, at_most=1024)
    channel: Channel = field(default_factory=lambda: Channel(fading="rayleigh"))
    correlation: float = option(0.0, "Of its fading with the server's.", at_least=0, at_most=1)
    noise_std: float | None = option(None, "At its receiver; null is the server's.", at_least=0)
    _: KW_ONLY
    snr_db: float | None = option(
        None,
        "One client's power over its noise, at unit gain; replaces noise_std.",
        at_least=-300,
        at_most=300,
    )
    distance: float = option(
        1.0,
        "From the clients, over the server's; needs its own path_loss_exponent or the scheme's.",
        at_least=1e-6,
        at_most=1e6,
    )
    condition: float | None = option(
        None,
        "Imposes this condition number on its gains, at the same rank and power.",
        at_least=1,
        at_most=1e6,
    )

    def attenuation(self, servers: Channel) -> float:
        """What its distance does to its gains, under its own exponent or else the server's."""
        exponent = self.channel.path_loss_exponent or servers.path_loss_exponent
        if self.distance != 1 and not exponent:
            raise InputError(
                f"attack.distance={self.distance:g} means nothing without path loss. Set "
                "scheme.channel.path_loss_exponent, or attack.channel.path_loss_exponent."
            )
        return float(self.distance ** (-exponent / 2))

    def draw(self, near: Link, servers: Channel, rng: np.random.Generator) -> Link:
        """Its link, given the server's and its law."""
        clients, factor = len(near.path), self.attenuation(servers)
        link = self.channel.draw(
            self.antennas, clients, rng, near=near, correlation=self.correlation
        )
        return replace(
            link,
            gains=link.gains * factor,
            estimate=link.estimate * factor,
            error_power=link.error_power * factor**2,
            path=link.path * factor,
        )


def streams(rng: np.random.Generator, count: int) -> list[np.random.Generator]:
    """Generators that depend on the state of `rng` only, and not on what the others draw."""
    return [np.random.default_rng(seed) for seed in rng.integers(2**63, size=(count, 4))]


def _circular(rng: np.random.Generator, shape: tuple[int, int, int]) -> Numbers:
    """Unit complex normals, drawn antenna by antenna and returned with the subcarrier first."""
    normals: Numbers = rng.standard_normal((*shape, 2)).view(complex)[..., 0] * math.sqrt(0.5)
    return normals.swapaxes(0, 1)
