"""What every party knows before a round begins."""

import hashlib
from dataclasses import astuple, dataclass
from functools import cached_property

from secagg_bench.base.checks import check_choice, check_count
from secagg_bench.base.errors import InputError
from secagg_bench.base.seeds import derive_seed
from secagg_bench.protocol.graph import ring_groups
from secagg_bench.protocol.keys import KEY_AGREEMENTS, KeyPair
from secagg_bench.protocol.words import MAX_MODULUS_BITS

# The stages from which a client may fall silent. An active round has one more, "consistency".
STAGES = ("advertise_keys", "share_keys", "masked_input", "unmasking")


def default_threshold(clients: int) -> int:
    """t = ⌊2n/3⌋ + 1, which bears just under a third of dropouts, or of corrupt clients."""
    return min(2 * clients // 3 + 1, clients)


@dataclass(frozen=True)
class Parameters:
    """A round of n `clients`, each with a vector of `length` residues modulo 2^`modulus_bits`."""

    clients: int
    length: int
    modulus_bits: int
    threshold: int  # t: the shares that rebuild a secret
    neighbours: int | None = None  # k; None is the complete graph
    self_mask: bool = True  # False is the single-mask protocol, which a late client breaks
    active: bool = False  # signatures and the consistency stage
    key_agreement: str = "x25519"
    round_index: int = 0
    ring_seed: int = 0  # public randomness that, with the round, orders a sparse graph's ring
    max_dropouts: int | None = None  # that a sparse graph was sized for

    def __post_init__(self) -> None:
        check_count("clients", self.clients, at_least=2)
        check_count("length", self.length, at_least=0)
        check_count("modulus_bits", self.modulus_bits, at_most=MAX_MODULUS_BITS)
        check_choice("key_agreement", self.key_agreement, KEY_AGREEMENTS)
        check_count("round_index", self.round_index, at_least=0, at_most=2**64 - 1)
        check_count("ring_seed", self.ring_seed, at_least=0)
        check_count("max_dropouts", self.max_dropouts or 0, at_least=0)
        if self.neighbours is not None:
            check_count("neighbours", self.neighbours, at_least=2, at_most=self.clients - 1)
            if self.neighbours % 2:
                raise InputError(
                    f"neighbours must be even, half on either side, not {self.neighbours}."
                )
            if self.active:
                raise InputError(
                    "active needs the complete graph: its consistency stage has every client sign "
                    "one list of survivors, and on a sparse graph each knows only its neighbours."
                )
        holders = self.neighbours or self.clients
        check_count("threshold", self.threshold, at_least=2, at_most=holders)

    @property
    def stages(self) -> tuple[str, ...]:
        """The stages of this round, in order."""
        return (*STAGES[:-1], "consistency", STAGES[-1]) if self.active else STAGES

    def group(self, client: int) -> frozenset[int]:
        """The client and its neighbours: those who may hold its shares."""
        return self._groups[client]

    def connects(self, clients: set[int]) -> bool:
        """Whether these clients can all reach each other without passing through any other."""
        left, reached = set(clients), sorted(clients)[:1]
        while reached and left:
            near = self.group(reached.pop()) & left
            left -= near
            reached += near
        return not left

    def key_pair(self, secret: bytes) -> KeyPair:
        """The key pair with this 32-byte private key."""
        return KEY_AGREEMENTS[self.key_agreement](secret)

    def label(self, purpose: str) -> bytes:
        """A prefix that keeps a key, digest or signature to one purpose in one round."""
        return f"secagg-bench/{purpose}/{self.round_index}/".encode() + self.digest

    @cached_property
    def digest(self) -> bytes:
        """Stands for every field, so that parties can tell whether they agree."""
        return hashlib.sha256(" ".join(map(str, astuple(self))).encode()).digest()[:8]

    @cached_property
    def _groups(self) -> list[frozenset[int]]:
        if self.neighbours is None:
            return [frozenset(range(self.clients))] * self.clients
        ring_seed = derive_seed(self.ring_seed, self.round_index)
        return ring_groups(self.clients, self.neighbours, ring_seed=ring_seed)
