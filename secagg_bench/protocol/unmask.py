"""All that an adversary can compute from a round's bytes and the secrets that it owns.

Each upload is an input plus masks. The attacker strips those whose seeds it can derive. A mask that
is left occurs in at most two uploads, with opposite signs, and ties them together. So it learns the
sum over each connected set of uploads in which no mask is left alone, and nothing finer.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from secagg_bench.base.errors import RoundAborted
from secagg_bench.base.progress import counted
from secagg_bench.protocol import Loot, Wire, messages, sealing
from secagg_bench.protocol.keys import KeyPair
from secagg_bench.protocol.masks import Mask, apply_masks, pair_seed, pair_sign
from secagg_bench.protocol.shamir import Combiner
from secagg_bench.protocol.words import Words, reduce, unpack, word_type


@dataclass(frozen=True)
class PartialSum:
    """The sum (length,) of these clients' inputs modulo R."""

    clients: tuple[int, ...]
    total: Words


def unmask(wire: Wire, loot: Loot | None = None) -> list[PartialSum]:
    """The finest disjoint groups of uploaders whose sums it learns. No loot: an eavesdropper."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    heard = _Transcript(wire)
    known = _Knowledge(heard, loot or Loot())
    masks = {client: list(heard.pair_masks(client)) for client in heard.uploads}
    users = defaultdict(list)
    for client, own in masks.items():
        for mask, _ in own:
            users[mask].append(client)

    groups = DisjointSet(heard.uploads)
    hidden = heard.uploads.keys() - known.seeds.keys() if wire.parameters.self_mask else set()
    for mask, clients in users.items():
        if not mask.public_keys & known.keys.keys():
            groups.merge(clients[0], clients[-1])
            if len(clients) == 1:
                hidden.add(clients[0])

    def add_up(group: set[int]) -> PartialSum:
        length, bits = wire.parameters.length, wire.parameters.modulus_bits
        total = np.zeros(length, word_type(bits))
        for client in counted(group, "unmasking upload"):
            total += unpack(heard.vector(client), length, bits)
            undo = [
                Mask(known.pair_seed(mask), -sign)
                for mask, sign in masks[client]
                if len(group.intersection(users[mask])) == 1  # the others cancel
            ]
            if wire.parameters.self_mask:
                undo.append(Mask(known.seeds[client], -1))
            apply_masks(total, undo)
        return PartialSum(tuple(sorted(group)), reduce(total, bits))

    return [add_up(group) for group in sorted(groups.subsets(), key=min) if not group & hidden]


class _PairMask(NamedTuple):
    """What fixes a pair mask. Two clients' masks cancel if they agree on all of it."""

    clients: frozenset[int]
    public_keys: frozenset[bytes]
    context: bytes


class _Transcript:
    """The messages on a wire, by kind and client."""

    def __init__(self, wire: Wire) -> None:
        self.parameters, self.contexts, self._packets = (
            wire.parameters,
            wire.contexts,
            wire.messages,
        )
        self.rosters: dict[int, messages.Roster] = {}
        self.outboxes: dict[int, messages.Outbox] = {}
        self.inboxes: dict[int, messages.Inbox] = {}
        self.uploads: dict[int, int] = {}  # where on the wire, so that one is held at a time
        self.releases: dict[int, messages.Release] = {}
        for at, packet in enumerate(wire.messages):
            match messages.parse(wire.parameters, packet.data):
                case client, messages.Roster() as roster:
                    self.rosters[client] = roster
                case client, messages.Outbox() as outbox:
                    self.outboxes[client] = outbox
                case client, messages.Inbox() as inbox:
                    self.inboxes[client] = inbox
                case client, messages.Upload():
                    self.uploads[client] = at
                case client, messages.Release() as release:
                    self.releases[client] = release

    def vector(self, client: int) -> bytes:
        _, upload = messages.parse(self.parameters, self._packets[self.uploads[client]].data)
        return cast(messages.Upload, upload).vector

    def pair_masks(self, client: int) -> Iterator[tuple[_PairMask, int]]:
        """The pair masks in a client's upload, with their signs, going by what it was told."""
        keys = self.rosters[client].mask_keys
        for peer in self.inboxes[client].sealed:
            pair, public_keys = frozenset((client, peer)), frozenset((keys[client], keys[peer]))
            yield _PairMask(pair, public_keys, self.contexts[client]), pair_sign(client, peer)

    def is_genuine(self, owner: int, holder: int) -> bool:
        """Whether the shares that `holder` was handed really came from `owner`."""
        sent = self.outboxes[owner].sealed.get(holder) if owner in self.outboxes else None
        return owner == holder or sent == self.inboxes[holder].sealed[owner]


class _Knowledge:
    """The private keys, by public key, and self-mask seeds, by client, that it has or rebuilds."""

    def __init__(self, heard: _Transcript, loot: Loot) -> None:
        self._parameters = heard.parameters
        self.keys: dict[bytes, KeyPair] = {}
        self.seeds = {client: secrets.self_seed for client, secrets in loot.colluders.items()}
        for secret in loot.keys:
            self._learn_key(secret)
        for secrets in loot.colluders.values():
            self._learn_key(secrets.encryption_key)
            self._learn_key(secrets.mask_key)

        combiner = Combiner(heard.parameters.threshold)
        for owner, outbox in heard.outboxes.items():
            if owner in loot.colluders:
                continue
            key_shares, seed_shares = self._gather_shares(heard, owner)
            # A wrong key is harmless: it is filed under a public key that nobody used.
            with suppress(RoundAborted):
                self._learn_key(combiner.combine(key_shares, "a key"))
            with suppress(RoundAborted):
                seed = combiner.combine(seed_shares, "a seed")
                if sealing.commit(heard.parameters, seed) == outbox.commitment:
                    self.seeds[owner] = seed

    def pair_seed(self, mask: _PairMask) -> bytes:
        """The seed of a mask for which it has one of the two private keys."""
        other, own = sorted(mask.public_keys, key=self.keys.__contains__)
        return pair_seed(self._parameters, self.keys[own], other, mask.context)

    def _learn_key(self, secret: bytes) -> None:
        key = self._parameters.key_pair(secret)
        self.keys[key.public] = key

    def _gather_shares(
        self, heard: _Transcript, owner: int
    ) -> tuple[messages.Table, messages.Table]:
        """Shares of one client's key and seed: sealed for the attacker's key, or in clear."""
        key_shares, seed_shares = {}, {}
        public_keys = heard.rosters[owner].encryption_keys
        for holder, public in public_keys.items():
            if holder != owner and public in self.keys:
                key = sealing.channel_key(self._parameters, self.keys[public], public_keys[owner])
                sealed = heard.outboxes[owner].sealed[holder]
                key_shares[holder], seed_shares[holder] = sealing.unseal(key, owner, holder, sealed)
            elif release := heard.releases.get(holder):
                if owner in release.key_shares and heard.is_genuine(owner, holder):
                    key_shares[holder] = release.key_shares[owner]
                if owner in release.seed_shares and heard.is_genuine(owner, holder):
                    seed_shares[holder] = release.seed_shares[owner]
        return key_shares, seed_shares
