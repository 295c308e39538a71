"""The server: it relays keys and shares, adds up the uploads, and takes the masks off their sum.

Give it each answer with `receive`. At a stage's deadline call `advance`, or after the last stage
`finish`. A stand-in changes what clients are told by overriding `roster`, `inbox` or `survivors`.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from secagg_bench.base.errors import RoundAborted
from secagg_bench.protocol import messages, sealing
from secagg_bench.protocol.encoding import UNSTAMPED, stamped
from secagg_bench.protocol.masks import Mask, apply_masks, pair_seed, pair_sign
from secagg_bench.protocol.parameters import Parameters
from secagg_bench.protocol.shamir import Combiner
from secagg_bench.protocol.words import Words, reduce, unpack, word_type

SPLIT = "Dropouts split the graph"  # how that reason to abort begins


class Server:
    """The server of one round. `contexts` are those that it gave the clients, if any."""

    # The private keys that the server made for itself. An honest one has none.
    own_keys: tuple[bytes, ...] = ()

    def __init__(self, parameters: Parameters, contexts: Sequence[bytes] | None = None) -> None:
        self.parameters = parameters
        self.contexts = tuple(contexts or [b""] * parameters.clients)
        self.stage = parameters.stages[0]
        self.adverts: dict[int, messages.Advert] = {}  # U₁
        self.outboxes: dict[int, messages.Outbox] = {}  # U₂
        self.uploaders: set[int] = set()  # U₃
        self.recovered: dict[tuple[int, int], bytes] = {}  # pair seeds by (survivor, dropped)
        self._signatures: messages.Table = {}
        self._key_shares: dict[int, messages.Table] = defaultdict(dict)  # by owner, then holder
        self._seed_shares: dict[int, messages.Table] = defaultdict(dict)
        self._sum: Words = np.zeros(parameters.length, word_type(parameters.modulus_bits))
        self._stamp = UNSTAMPED
        self._awaited = set(range(parameters.clients))
        self._answered: set[int] = set()
        self._rosters: dict[int, messages.Roster] = {}
        self._inboxes: dict[int, messages.Inbox] = {}
        self._lists: dict[int, messages.Survivors] = {}
        self._combiner = Combiner(parameters.threshold)

    def receive(self, data: bytes) -> int:
        """Take an answer for the current stage and return its sender, or raise MessageRejected."""
        client, message = messages.parse(self.parameters, data)
        if client not in self._awaited:
            raise messages.MessageRejected(f"No answer is awaited from client {client}.")
        match self.stage, message:
            case "advertise_keys", messages.Advert() as advert:
                self.adverts[client] = advert
            case "share_keys", messages.Outbox() as outbox:
                self._take_outbox(client, outbox)
            case "masked_input", messages.Upload() as upload:
                self._take_upload(client, upload)
            case "consistency", messages.Endorsement(signature):
                self._signatures[client] = signature
            case "unmasking", messages.Release() as release:
                self._take_release(client, release)
            case _:
                raise messages.MessageRejected(f"This message is no answer to {self.stage}.")
        self._awaited.remove(client)
        self._answered.add(client)
        return client

    def advance(self) -> dict[int, bytes]:
        """Close this stage, and open the next with a message for each client that answered."""
        self.require_quorum()
        stages = self.parameters.stages
        self.stage = stages[stages.index(self.stage) + 1]
        self._awaited, self._answered = self._answered, set()
        return {
            client: messages.serialise(self.parameters, client, self._request(client))
            for client in sorted(self._awaited)
        }

    def finish(self) -> tuple[Words, tuple[int, ...]]:
        """Σx mod R over the clients that uploaded, and those clients."""
        self.require_quorum()
        contributors = tuple(sorted(self.uploaders))
        self._require_equal_contexts()
        masks = [
            mask
            for dropped in sorted(self.outboxes.keys() - self.uploaders)
            for mask in self._undo_pair_masks(dropped)
        ]
        if self.parameters.self_mask:
            masks += [self._undo_self_mask(client) for client in contributors]
        total = self._sum.copy()
        apply_masks(total, masks)
        return stamped(reduce(total, self.parameters.modulus_bits), self._stamp), contributors

    def require_quorum(self) -> None:
        """Abort unless t clients answered in this stage, and their masks tie them all together."""
        if len(self._answered) < self.parameters.threshold:
            raise RoundAborted(
                f"Only {len(self._answered)} of {self.parameters.clients} clients answered at "
                f"{self.stage}; the threshold is {self.parameters.threshold}."
            )
        # Each piece of a split graph would give away its own sum: once shares are released or,
        # without a self mask, once it has uploaded.
        exposing = ["masked_input"] if self.parameters.self_mask else ["share_keys", "masked_input"]
        if self.stage in exposing and not self.parameters.connects(self._answered):
            raise RoundAborted(
                f"{SPLIT} at {self.stage}, and going on would reveal the sum of "
                "each piece. Size the graph for more dropouts."
            )

    def roster(self, client: int) -> messages.Roster:
        """The adverts from the client's group."""
        members = sorted(self.parameters.group(client) & self.adverts.keys())
        signers = members if self.parameters.active else []
        return messages.Roster(
            {peer: self.adverts[peer].encryption_key for peer in members},
            {peer: self.adverts[peer].mask_key for peer in members},
            {peer: self.adverts[peer].signature for peer in signers},
        )

    def inbox(self, client: int) -> messages.Inbox:
        """The shares that were sealed for the client."""
        senders = sorted(self.sharers(client) - {client})
        return messages.Inbox({peer: self.outboxes[peer].sealed[client] for peer in senders})

    def survivors(self, client: int) -> messages.Survivors:
        """Which of the clients whose shares it holds have uploaded."""
        held = {client, *self._inboxes[client].sealed}
        alive = held & self.uploaders
        return messages.Survivors(tuple(sorted(alive)), tuple(sorted(held - alive)))

    def sharers(self, client: int) -> set[int]:
        """The members of the client's group that completed share_keys."""
        return {peer for peer in self.parameters.group(client) if peer in self.outboxes}

    def _request(self, client: int) -> messages.Request:
        if self.stage == "share_keys":
            return self._rosters.setdefault(client, self.roster(client))
        if self.stage == "masked_input":
            return self._inboxes.setdefault(client, self.inbox(client))
        if self.stage == "unmasking" and self.parameters.active:
            return messages.Endorsements(self._signatures)
        return self._lists.setdefault(client, self.survivors(client))

    def _take_outbox(self, client: int, outbox: messages.Outbox) -> None:
        if outbox.sealed.keys() != self._rosters[client].mask_keys.keys() - {client}:
            raise messages.MessageRejected(f"Client {client}'s shares do not match its roster.")
        self.outboxes[client] = outbox

    def _take_upload(self, client: int, upload: messages.Upload) -> None:
        used = {client, *self._inboxes[client].sealed}
        mask_keys, context = self._rosters[client].mask_keys, self.contexts[client]
        if upload.view != sealing.view_digest(self.parameters, mask_keys, used, context):
            raise RoundAborted(
                f"Client {client} masked with other keys, or another context, than it was sent."
            )
        if self._stamp == UNSTAMPED:
            self._stamp = upload.stamp
        if upload.stamp not in (self._stamp, UNSTAMPED):
            raise RoundAborted(f"Client {client} and an earlier one disagree on the encoding.")
        self._sum += unpack(upload.vector, self.parameters.length, self.parameters.modulus_bits)
        self.uploaders.add(client)

    def _take_release(self, client: int, release: messages.Release) -> None:
        asked = self._lists[client]
        alive = asked.alive if self.parameters.self_mask else ()
        if (set(release.key_shares), set(release.seed_shares)) != (set(asked.dropped), set(alive)):
            raise messages.MessageRejected(f"Client {client} released other shares than asked.")
        for owner, share in release.key_shares.items():
            self._key_shares[owner][client] = share
        for owner, share in release.seed_shares.items():
            self._seed_shares[owner][client] = share

    def _require_equal_contexts(self) -> None:
        for client in sorted(self.uploaders):
            for peer in self.parameters.group(client) & self.uploaders:
                if self.contexts[client] != self.contexts[peer]:
                    raise RoundAborted(
                        f"Clients {client} and {peer} were given different contexts, so their "
                        "masks do not cancel."
                    )

    def _undo_pair_masks(self, dropped: int) -> list[Mask]:
        """The masks that a dropped client would have added, had it uploaded."""
        survivors = sorted(self.parameters.group(dropped) & self.uploaders)
        if not survivors:
            return []
        secret = self._rebuild(
            self._key_shares[dropped],
            f"client {dropped}'s mask key",
            lambda key: self.parameters.key_pair(key).public == self.adverts[dropped].mask_key,
        )
        key = self.parameters.key_pair(secret)
        for client in survivors:
            public, context = self.adverts[client].mask_key, self.contexts[client]
            self.recovered[client, dropped] = pair_seed(self.parameters, key, public, context)
        return [Mask(self.recovered[i, dropped], pair_sign(dropped, i)) for i in survivors]

    def _undo_self_mask(self, client: int) -> Mask:
        seed = self._rebuild(
            self._seed_shares[client],
            f"client {client}'s self-mask seed",
            lambda seed: sealing.commit(self.parameters, seed) == self.outboxes[client].commitment,
        )
        return Mask(seed, -1)

    def _rebuild(
        self, shares: messages.Table, name: str, is_right: Callable[[bytes], bool]
    ) -> bytes:
        secret = self._combiner.combine(shares, name)
        if not is_right(secret):
            raise RoundAborted(f"A share of {name} is corrupt.")
        return secret
