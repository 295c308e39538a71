"""All that an adversary can compute from Flower's messages and the secrets that it owns.

The attacker strips each mask whose seed it can derive. A pair mask that is left ties two uploads
together, so it learns the sum over each connected set of uploads in which no mask is left alone.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

import numpy as np
from flwr.common import bytes_to_ndarray
from flwr.common.secure_aggregation.crypto.shamir import combine_shares
from flwr.common.secure_aggregation.crypto.symmetric_encryption import decrypt, generate_shared_key
from flwr.common.secure_aggregation.secaggplus_constants import Key, Stage
from flwr.common.secure_aggregation.secaggplus_utils import (
    pseudo_rand_gen,
    share_keys_plaintext_separate,
)
from flwr.compat.common.recorddict_compat import recorddict_to_fitres
from flwr.supercore.primitives.asymmetric import (
    bytes_to_private_key,
    bytes_to_public_key,
    public_key_to_bytes,
)
from scipy.cluster.hierarchy import DisjointSet

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.progress import counted
from secagg_bench.flower.driver import FIRST_NODE, Fields, fields_of, parse
from secagg_bench.flower.settings import Encoding
from secagg_bench.protocol import Packet

SEED, KEY = 0, 1  # a client's two shared secrets: for its self mask, and for its pair masks


@functools.cache
def folds_seeds() -> bool:
    """Whether the installed Flower folds a mask's seed to 32 bits, so that equal words cancel."""
    one, other = (pseudo_rand_gen(seed, 2**32, [(8,)])[0] for seed in (bytes(32), b"fold" * 8))
    return bool(np.array_equal(one, other))


class Unmasking:
    """`secrets` are the colluders' states, and `keys` private keys that it made itself."""

    def __init__(
        self, packets: Sequence[Packet], secrets: Mapping[int, Fields], keys: Sequence[bytes]
    ) -> None:
        self.counts: dict[int, int] = {}  # which Flower sends in the clear
        self._asked: dict[str, dict[int, Fields]] = defaultdict(dict)
        self._answered: dict[str, dict[int, Fields]] = defaultdict(dict)
        for packet in packets:
            message = parse(packet.data)
            if packet.sender is None:
                self._asked[packet.stage][cast(int, packet.recipient)] = fields_of(message)
            elif not message.has_error():
                self._answered[packet.stage][packet.sender] = fields_of(message)
                if packet.stage == Stage.COLLECT_MASKED_VECTORS:
                    result = recorddict_to_fitres(message.content, keep_input=True)
                    self.counts[packet.sender] = result.num_examples
        setup = self._asked[Stage.SETUP][0]
        self._threshold = setup[Key.THRESHOLD]
        self.encoding = Encoding(
            max_weight=setup[Key.MAX_WEIGHT],
            clipping_range=setup[Key.CLIPPING_RANGE],
            quantization_range=setup[Key.TARGET_RANGE],
            modulus_range=setup[Key.MOD_RANGE],
        )
        self._secrets = secrets
        self._rebuilt: dict[tuple[int, int], bytes] = {}
        self._own = {public_key_to_bytes(bytes_to_private_key(k).public_key()): k for k in keys}
        self._owners = {
            advert[Key.PUBLIC_KEY_1]: client
            for client, advert in self._answered[Stage.SETUP].items()
        }

    def upload(self, client: int) -> list[Integers]:
        """Its weight level and then its layers, masked."""
        parts = self._answered[Stage.COLLECT_MASKED_VECTORS][client][Key.MASKED_PARAMETERS]
        return [bytes_to_ndarray(part) for part in parts]

    def masks_left(self, client: int) -> int:
        """How many masks on its upload it cannot strip."""
        pairs = sum(not any(map(self._has_key, keys)) for _, keys in self._pairs(client))
        return pairs + (not self._has(client, SEED))

    @functools.cached_property
    def means(self) -> dict[tuple[int, ...], Floats]:
        """The weighted mean of what each of the finest groups that it can unmask sent."""
        groups = DisjointSet(self.counts)
        hidden = {client for client in self.counts if not self._has(client, SEED)}
        for client in self.counts:
            for peer, keys in self._pairs(client):
                if self._cancels(client, peer, keys) and not any(map(self._has_key, keys)):
                    groups.merge(client, peer)
                elif not any(map(self._has_key, keys)):
                    hidden.add(client)
        found = [tuple(sorted(group)) for group in groups.subsets() if not group & hidden]
        return {group: self._mean(group) for group in sorted(found) if self.weight(group)}

    def weight(self, group: Sequence[int]) -> float:
        """The sum of the factors by which these clients scaled what they sent."""
        levels = self.encoding.levels(np.array([self.counts[client] for client in group]))
        return float(levels.sum()) / self.encoding.quantization_range

    def _mean(self, group: tuple[int, ...]) -> Floats:
        modulus, total = self.encoding.modulus_range, np.zeros(1, np.int64)
        for client in counted(group, "unmasking upload"):
            upload = self.upload(client)
            shapes = [layer.shape for layer in upload]
            masks = [(self._secret(client, SEED), 1)] + [
                (self._pair_seed(keys), 1 if client > peer else -1)
                for peer, keys in self._pairs(client)
                if not (peer in group and self._cancels(client, peer, keys))
            ]
            total = total + np.concatenate(upload)
            for seed, sign in masks:
                total -= sign * np.concatenate(pseudo_rand_gen(seed, modulus, shapes))
        # Unlike Flower's server it takes the residue nearest to zero, which undoes most wraps.
        zero, odd = divmod(len(group) * self.encoding.quantization_range, 2)
        centred = (total[1:] - (zero - modulus // 2) % modulus) % modulus - modulus // 2
        return np.asarray((centred - odd / 2) * self.encoding.step / self.weight(group))

    def _pairs(self, client: int) -> Iterator[tuple[int, tuple[bytes, bytes]]]:
        """The peers that it masked with, and its and their public keys as it was told them."""
        roster = self._asked[Stage.SHARE_KEYS][client]
        for node in self._asked[Stage.COLLECT_MASKED_VECTORS][client][Key.SOURCE_LIST]:
            yield node - FIRST_NODE, (roster[str(FIRST_NODE + client)][0], roster[str(node)][0])

    def _cancels(self, client: int, peer: int, keys: tuple[bytes, bytes]) -> bool:
        return peer in self.counts and (client, keys[::-1]) in self._all_pairs[peer]

    @functools.cached_property
    def _all_pairs(self) -> dict[int, set[tuple[int, tuple[bytes, bytes]]]]:
        return {client: set(self._pairs(client)) for client in self.counts}

    def _has_key(self, public: bytes) -> bool:
        return public in self._own or self._has(self._owners[public], KEY)

    def _pair_seed(self, keys: tuple[bytes, bytes]) -> bytes:
        """From the key that costs it least: its own, a colluder's, or one that it rebuilds."""
        known = max(
            filter(self._has_key, keys),
            key=lambda key: key in self._own or self._owners[key] in self._secrets,
        )
        private = self._own.get(known) or self._secret(self._owners[known], KEY)
        return _agree(private, keys[keys[0] == known])

    def _has(self, client: int, kind: int) -> bool:
        holders = self._released[client, kind].keys() | self._sealed[client].keys()
        return client in self._secrets or len(holders) >= self._threshold

    def _secret(self, client: int, kind: int) -> bytes:
        if client in self._secrets:
            return cast(bytes, self._secrets[client][("rd_seed", "sk1")[kind]])
        if (client, kind) not in self._rebuilt:
            shares = dict(self._released[client, kind])
            public = self._answered[Stage.SETUP][client][Key.PUBLIC_KEY_2]
            for holder, sealed in self._sealed[client].items():
                if len(shares) < self._threshold:
                    plain = decrypt(_agree(self._secrets[holder]["sk2"], public), sealed)
                    shares[holder] = share_keys_plaintext_separate(plain)[2:][kind]
            self._rebuilt[client, kind] = combine_shares([*shares.values()][: self._threshold])
        return self._rebuilt[client, kind]

    @functools.cached_property
    def _released(self) -> dict[tuple[int, int], dict[int, bytes]]:
        """Shares by owner and kind, then holder. A reply has the living first, with seed shares."""
        found: dict[tuple[int, int], dict[int, bytes]] = defaultdict(dict)
        for holder, reply in self._answered[Stage.UNMASK].items():
            alive = len(self._asked[Stage.UNMASK][holder][Key.ACTIVE_NODE_ID_LIST])
            pairs = zip(reply[Key.NODE_ID_LIST], reply[Key.SHARE_LIST], strict=True)
            for place, (node, share) in enumerate(pairs):
                found[node - FIRST_NODE, SEED if place < alive else KEY][holder] = share
        return found

    @functools.cached_property
    def _sealed(self) -> dict[int, dict[int, bytes]]:
        """The ciphertexts for its colluders, by owner and then holder."""
        found: dict[int, dict[int, bytes]] = defaultdict(dict)
        for owner, reply in self._answered[Stage.SHARE_KEYS].items():
            pairs = zip(reply[Key.DESTINATION_LIST], reply[Key.CIPHERTEXT_LIST], strict=True)
            for node, sealed in pairs:
                if node - FIRST_NODE in self._secrets:
                    found[owner][node - FIRST_NODE] = sealed
        return found


def _agree(private: bytes, public: bytes) -> bytes:
    return generate_shared_key(bytes_to_private_key(private), bytes_to_public_key(public))
