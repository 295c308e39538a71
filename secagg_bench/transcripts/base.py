"""A transcript, and the view that it cuts for an adversary."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.observation import Observation
from secagg_bench.ota.channels import Listener
from secagg_bench.ota.forward import ForwardModel
from secagg_bench.transcripts.cost import Cost

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Outsider(Listener):
    """Hears the air through its own channel, and reads every byte of digital links."""

    oracle: bool = False  # whether it is told noise levels that depend on the clients' data
    replica: int = 0  # each replay keeps its channel, and has other noise in its receiver

    colluders: ClassVar[frozenset[int]] = frozenset()


@dataclass(frozen=True)
class Recipient(Outsider):
    """Is sent every model and hears no uplink. It may be a client, which knows its own noise."""


@dataclass(frozen=True)
class Insider:
    """Is the server, and holds the secrets of these clients."""

    colluders: frozenset[int] = frozenset()
    oracle: bool = False  # whether it is told noise levels that depend on the clients' data
    helpers: frozenset[str] = frozenset()  # the other parties on its side, such as a second server
    shared_key: bool = False  # whether it holds a key that all clients share, as each of them does


Access: TypeAlias = Outsider | Insider


class Heard(ABC):
    """The part of a transcript that reached one adversary. It holds no secret but its own."""

    @property
    def interactive(self) -> bool:
        """Whether it comes from an exchange in which the server's messages can lie."""
        return False

    @property
    def analogue(self) -> bool:
        """Whether it holds an antenna's samples."""
        return False

    @abstractmethod
    def raw(self) -> Floats:
        """Its samples or bytes, as one vector of numbers."""

    @abstractmethod
    def linear(self, view: "View") -> Observation | str:
        """Equations with a column for each of `view.clients`, or the reason why there are none."""

    def unprocessed(self, view: "View") -> Observation | str:
        """The same in what clients radiated, if `linear` comes after a receiver's step."""
        return self.linear(view)

    def warnings(self) -> Sequence[str]:
        """What it was told of the clients' data beside its samples or bytes, in sentences."""
        return ()

    def doubt(self) -> str | None:
        """A known way in that `linear` leaves out, so that a failed attack is inconclusive."""
        return None

    def information(self, model: Observation) -> Floats | None:
        """Each client's hᵀN⁻¹h in `linear`, for the accountant; None if that bounds nothing."""
        return model.information() if model.mismatch is None else None


@dataclass(frozen=True)
class View:
    """One round as one adversary saw it. Within `heard`, a client is its position in `clients`."""

    clients: tuple[int, ...]
    weights: Floats  # (len(clients),) public sample counts
    dimension: int
    heard: Heard | None  # None if nothing reached it
    own_updates: Mapping[int, Floats]  # of the colluders, by position
    own_sent: Mapping[int, Floats] = field(default_factory=dict)  # as the scheme shaped them
    clip_norm: float | None = None  # this round's, if the scheme adapts it
    model: "nn.Module | None" = None  # the round's global model, if it knows it

    def raw(self) -> Floats:
        return np.zeros(0) if self.heard is None else self.heard.raw()

    def linear(self) -> Observation | str:
        """values = (H ⊗ X)·g + noise over the honest clients, or why there is no such model."""
        return "No update was sent." if self.heard is None else self.heard.linear(self)

    def among(self, population: int) -> Observation | None:
        """`linear`, with a column for every client of the federation."""
        model = self.linear()
        return None if isinstance(model, str) else model.embed(self.clients, population)

    def information(self, model: Observation, population: int) -> Floats | None:
        """What the round adds to each client's hᵀN⁻¹h, given `among(population)`."""
        own = model.remixed(lambda mixing: mixing[..., list(self.clients)])
        found = None if self.heard is None else self.heard.information(own)
        if found is None:
            return None
        gained = np.zeros(population)
        gained[list(self.clients)] = found
        return gained


@dataclass(frozen=True)
class MeanNoise:
    """What covers the clients in the mean that the server broadcasts."""

    variance: float  # per entry
    information: Floats | None  # (contributors,) at least their hᵀN⁻¹h; None if nothing is known
    # For each contributor, the largest share of that noise which one other client added.
    known: Floats | float = 0.0

    @classmethod
    def of_shares(cls, shares: Floats, variance: float) -> "MeanNoise":
        """If each contributor added noise of this variance."""
        total = variance * float(shares @ shares)
        if not total:
            return cls(0.0, np.where(shares, np.inf, 0))
        return cls.among_clients(total, shares**2 / total, np.full(len(shares), variance))

    @classmethod
    def among_clients(cls, variance: float, information: Floats, added: Floats) -> "MeanNoise":
        """If each contributor `added` noise of some variance to its own update."""
        own = added * np.where(added > 0, information, 0)
        second, first = np.sort(np.append(own, 0))[-2:]
        return cls(variance, information, np.asarray(np.where(own == first, second, first)))

    def for_client(self) -> "MeanNoise":
        """Against a client, which knows the noise that it added itself.

        Taking v·hhᵀ from N raises any gᵀN⁻¹g by at most 1/(1 − v·hᵀN⁻¹h), and by that in a sum.
        """
        if self.information is None:
            return self
        left = np.broadcast_to(1 - self.known, self.information.shape)
        raised = np.divide(self.information, left, out=np.full(len(left), np.inf), where=left > 0)
        return MeanNoise(self.variance, raised)


class Transcript(ABC):
    """All that was sent in a round. It may hold secrets, so an attack gets only a view of it."""

    contributors: tuple[int, ...]  # the clients in the mean

    @property
    def analogue(self) -> bool:
        """Whether updates add up in the air, which rules out ciphers."""
        return False

    @abstractmethod
    def cost(self, snr_db: float) -> Cost:
        """What the round cost, if digital links run at `snr_db`."""

    @abstractmethod
    def view(self, access: Access, rng: np.random.Generator) -> Heard | None:
        """What reaches this adversary. `rng` is for its own channel and noise."""

    def shows_mean(self) -> bool:
        """Whether an outsider holds all that the server does, and so needs no broadcast."""
        return False

    def mean_noise(self, mean: Floats, shares: Floats) -> MeanNoise:
        """For the server's `mean`, in which the contributors have these `shares`."""
        return MeanNoise.of_shares(shares, 0.0)

    def round_clip_norm(self) -> float | None:
        """The public clipping norm of this round, if it is not the scheme's own."""
        return None

    def speakers(self, present: Sequence[int]) -> Sequence[int]:
        """Those of the clients that did not drop out who really sent their update."""
        return present

    def forward_model(self, dimension: int) -> ForwardModel:
        """The operator from the clients' updates to what the server receives."""
        return ForwardModel(Identity(dimension), np.ones(len(self.contributors)), 0.0)

    def scores(self, dimension: int) -> dict[str, Any]:
        """The columns of results.csv that only the transcript can fill."""
        return {"cond_server": self.forward_model(dimension).compression.condition()}

    def warnings(self) -> list[str]:
        """Whatever in this round may make its scores mislead, in sentences."""
        return []
