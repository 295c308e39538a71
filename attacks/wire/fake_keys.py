"""Fake keys: the server hands its target keys of its own making as those of its peers.

The target seals all its shares for the server and agrees all its pair masks with it. Signed keys
stop it: the target aborts before it shares anything.
"""

from dataclasses import replace
from functools import partial

from secagg_bench.attacks.wire.lying_server import LyingServer
from secagg_bench.protocol import StandIn, messages, sealing
from secagg_bench.protocol.keys import SECRET_BYTES, KeyPair
from secagg_bench.protocol.shamir import SHARE_BYTES


def fake_keys(target: int) -> StandIn:
    """A server that plays all of the target's peers, while the others go on without it."""
    return partial(_FakeKeysServer, target)


class _FakeKeysServer(LyingServer):
    def roster(self, client: int) -> messages.Roster:
        roster = super().roster(client)
        if client != self.target:
            return roster
        # It needs no real peers, so it also plays those that never advertised.
        peers = sorted(self.parameters.group(client) - {client})
        self._fakes = {peer: self._make_key() for peer in peers}
        return replace(
            roster,
            encryption_keys=roster.encryption_keys | {i: self._fakes[i].public for i in peers},
            mask_keys=roster.mask_keys | {peer: self._make_key().public for peer in peers},
        )

    def inbox(self, client: int) -> messages.Inbox:
        if client != self.target:
            return super().inbox(client)
        # Any shares will do. The target must accept them to release its own seed share, which
        # it needs when t = n.
        key_share = bytes(SHARE_BYTES)
        seed_share = key_share if self.parameters.self_mask else b""
        sealed = {}
        for peer, fake in self._fakes.items():
            key = sealing.channel_key(self.parameters, fake, self.adverts[client].encryption_key)
            sealed[peer] = sealing.seal(key, peer, client, key_share, seed_share)
        return messages.Inbox(sealed)

    def survivors(self, client: int) -> messages.Survivors:
        if client != self.target:
            return super().survivors(client)
        return messages.Survivors(tuple(sorted(self.parameters.group(client))), ())

    def sharers(self, client: int) -> set[int]:
        """The real peers cannot open the target's shares, so to them it has dropped out."""
        return super().sharers(client) - {self.target}

    def _make_key(self) -> KeyPair:
        self.own_keys += (self.entropy(SECRET_BYTES),)
        return self.parameters.key_pair(self.own_keys[-1])
