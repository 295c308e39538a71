"""Protocols that hide all but the sum from the coalition that each names."""

import hashlib

import numpy as np

import secagg_bench as sb
from tests.wire.helpers import FIELD64, PRIME, Case, mask, others, pair_mask


def two_servers(wire):
    q, first, second = wire.ring.modulus, 0, 0
    for i in wire.senders:
        share = wire.coins(i).integers(q, size=wire.dimension, dtype=np.uint64)
        first += wire.send(i, "server", (wire.input(i) + q - share) % q)
        second += wire.send(i, "helper", share)
    return (first + wire.send("helper", "server", second % q)) % q


def upload(wire, i, *masks, **options):
    return wire.send(i, "server", wire.ring.sum([wire.input(i), *masks]), **options)


def pair_masks(wire, peers=others, **coins):
    """With the recovery of dropouts' masks."""
    ring, total = wire.ring, 0
    for i in wire.senders:
        masks = (pair_mask(wire, i, j, **coins) for j in peers(wire, i))
        total = ring.add(total, upload(wire, i, *masks))
    for i in wire.senders:
        for j in sorted(set(peers(wire, i)) - set(wire.senders)):
            wire.reveal(i, "server", i, j, **coins)
            total = ring.subtract(total, pair_mask(wire, i, j, **coins))
    return total


def lasting_keys(wire):
    """Keys are agreed once, and each client refuses a counter that it has used."""
    for i in wire.clients:
        if wire.index <= wire.state.get(i, -1):
            raise sb.RoundAborted("The counter was used before.")
        if i not in wire.state:
            wire.send(i, "server", wire.coins(i, label="key", lasting=True).bytes(32), setup=True)
        wire.state[i] = wire.index
    return pair_masks(wire, label=str(wire.index), lasting=True)


def lagrange(ring, known, wanted):
    """From a polynomial's values at the `known` points to those at the `wanted` ones."""
    q = ring.modulus

    def weight(at, point):
        top = bottom = 1
        for other in known:
            if other != point:
                top, bottom = top * (at - other), bottom * (point - other)
        return top * pow(bottom, -1, q) % q

    return ring.of([[weight(at, point) for point in known] for at in wanted])


def light_secagg(wire, private=2, needed=4, via="server", first_point=None, matrices={}):  # noqa: B006
    """So and others (MLSys 2022): masks are shared by coding, and only their sum is decoded."""
    ring, d, n = wire.ring, wire.dimension, len(wire.clients)
    pieces = needed - private
    width, start = -(-d // pieces), needed if first_point is None else first_point
    if len(wire.survivors) < needed:
        raise sb.RoundAborted("Too few answers.")
    answering = tuple(wire.survivors[:needed])
    if (key := (ring, n, needed, pieces, start, answering)) not in matrices:
        matrices[key] = (
            lagrange(ring, range(needed), range(start, start + n)),
            lagrange(ring, [start + j for j in answering], range(pieces)),
        )
    encode, decode = matrices[key]
    held, masks, total = {j: {} for j in wire.clients}, {}, 0
    for i in wire.clients:
        values = ring.random(wire.coins(i), (needed, width))
        masks[i] = values[:pieces].ravel()[:d]
        for j, share in enumerate(ring.combine(encode, values)):
            if i != j and via is None:
                share = wire.send("server", j, wire.send(i, "server", share))
            elif i != j:
                share = wire.send(i, j, share, via=via)
            held[j][i] = share
    for i in wire.senders:
        total = ring.add(total, upload(wire, i, masks[i]))
    answers = {
        j: wire.send(j, "server", ring.sum(held[j][i] for i in wire.senders))
        for j in wire.survivors
    }
    summed = ring.combine(decode, np.stack([answers[j] for j in answering]))
    return ring.subtract(total, summed.ravel()[:d])


def verified(wire, assumed="the proof is zero-knowledge"):
    """Two servers with a stand-in for a proof of a norm bound, which the last client fails."""
    ring, first, second = wire.ring, 0, 0
    for i in wire.senders:
        x, share = wire.input(i), mask(wire, i, "helper")
        over = np.abs(ring.signed(x)).max() > wire.weights[i] * 2**18 or i == wire.clients[-1]
        pad = mask(wire, i, "helper", label="proof", size=2)
        own = wire.send(i, "server", ring.subtract(x, share))
        claim = ring.of([over * 1, int(ring.sum(ring.times(x, x)[:, None])[0])])
        proof = wire.send(i, "server", ring.add(claim, pad), assumed=assumed)
        valid = proof[0] == wire.send("helper", "server", pad[:1], assumed=assumed)[0]
        if not valid:
            wire.reject(i)
        if wire.send("server", "helper", valid):
            first, second = ring.add(first, own), ring.add(second, share)
    return ring.add(first, wire.send("helper", "server", ring.add(second, np.zeros_like(share))))


def chain(wire):
    """A running sum goes round the clients, under a mask that the first takes off again."""
    ring, order = wire.ring, wire.senders
    total = mask(wire, order[0])
    for i, following in zip(order, order[1:] + order[:1], strict=True):
        total = wire.send(i, following, ring.add(total, wire.input(i)))
    return wire.send(order[0], "server", ring.subtract(total, mask(wire, order[0])))


def all_to_all(wire):
    ring, sums = wire.ring, dict.fromkeys(wire.senders, 0)
    for i in wire.senders:
        rest, coins = wire.input(i), wire.coins(i)
        for j in wire.senders:
            if j != i:
                share = wire.send(i, j, ring.random(coins, wire.dimension))
                sums[j], rest = ring.add(sums[j], share), ring.subtract(rest, share)
        sums[i] = ring.add(sums[i], rest)
    return ring.sum(wire.send(i, "server", sums[i]) for i in wire.senders)


def dealer(wire):
    """It draws all masks as one array, and they sum to zero."""
    ring = wire.ring
    masks = ring.random(wire.coins("dealer"), (len(wire.senders), wire.dimension))
    masks[-1] = ring.subtract(0, ring.sum(masks[:-1]))
    dealt = [wire.send("dealer", i, one) for i, one in zip(wire.senders, masks, strict=True)]
    return ring.sum(upload(wire, i, one) for i, one in zip(wire.senders, dealt, strict=True))


def with_helper(wire, shape=lambda wire, i: mask(wire, i, "helper"), beside=None):
    """The helper sends the sum of the masks. `beside` sends more after each upload."""
    ring, total, masks = wire.ring, 0, 0
    for i in wire.senders:
        own = shape(wire, i)
        sent = upload(wire, i, own)
        total, masks = ring.add(total, sent), ring.add(masks, own)
        if beside:
            beside(wire, i, own, sent)
    return ring.subtract(total, wire.send("helper", "server", masks))


def hashed(wire):
    """Each upload comes with its own hash, its checksum, a nonce and a float."""

    def beside(wire, i, own, sent):
        wire.send(i, "server", hashlib.sha256(sent.tobytes()).digest())
        wire.send(i, "server", wire.ring.sum(sent[:, None]))
        wire.send(i, "server", wire.coins(i).integers(1000, size=3))
        wire.send(i, "server", wire.weights[i] / sum(wire.weights))

    return with_helper(wire, beside=beside)


def shuffled(wire):
    """Masks are drawn from bytes, put in a public order, and scaled by a public odd number."""
    order = wire.coins().permutation(wire.dimension)
    factor = 2 * int(wire.coins(label="factor").integers(2**30)) + 1

    def shape(wire, i):
        words = np.frombuffer(wire.coins(i, "helper").bytes(4 * wire.dimension), np.uint32)
        return wire.ring.times(words[order].astype(np.uint64), factor)

    return with_helper(wire, shape)


def in_portions(wire):
    def shape(wire, i):
        coins = wire.coins(i, "helper")
        sizes = np.diff([*range(0, wire.dimension, 64), wire.dimension])
        return np.concatenate([wire.ring.of(coins.integers(2**63, size=one)) for one in sizes])

    return with_helper(wire, shape)


def broadcast(wire):
    """The server sends every upload and a float mean back to all. Words travel as signed."""
    ring = wire.ring
    uploads = [
        wire.send(i, "server", ring.signed(ring.add(wire.input(i), mask(wire, i, "helper"))))
        for i in wire.senders
    ]
    masks = wire.send("helper", "server", ring.sum(mask(wire, i, "helper") for i in wire.senders))
    total = ring.subtract(ring.sum(map(ring.of, uploads)), masks)
    for i in wire.senders:
        wire.send("server", i, np.stack(uploads))
        wire.send("server", i, ring.signed(total) / len(uploads))
    return total


def neighbours(wire, i, reach=2):
    """On a ring in a public random order."""
    order = wire.coins(label="ring").permutation(len(wire.clients)).tolist()
    at = order.index(i)
    return sorted({order[(at + step) % len(order)] for step in range(-reach, reach + 1)} - {i})


def three_servers(wire):
    """Shamir's sharing of degree one, in a field of 64 bits."""
    ring, names, sums = wire.ring, ("server", "a", "b"), [0, 0, 0]
    for i in wire.senders:
        for at, name in enumerate(names):
            share = ring.add(wire.input(i), ring.times(mask(wire, i), at + 1))
            sums[at] = ring.add(sums[at], wire.send(i, name, share))
    return ring.subtract(ring.times(sums[0], 2), wire.send("a", "server", sums[1]))


SOUND = {
    "two_servers": Case(two_servers, colluders=3, dropouts=1, weighted=True),
    "pair_masks": Case(pair_masks, clients=5, colluders=1, dropouts=1, late=True, modulus=2**64),
    "lasting_keys": Case(lasting_keys, clients=4, colluders=1, dropouts=1),
    "light_secagg": Case(light_secagg, clients=5, colluders=2, dropouts=1, modulus=PRIME),
    "verified": Case(verified, modulus=FIELD64, weighted=True),
    "chain": Case(chain, colluders=0),
    "all_to_all": Case(all_to_all, colluders=3, modulus=2**16),
    "dealer": Case(dealer, colluders=2, dropouts=1, modulus=2**61 - 1),
    "hashed": Case(hashed, weighted=True),
    "shuffled": Case(shuffled, dimension=300),
    "in_portions": Case(in_portions, dimension=999, modulus=PRIME),
    "broadcast": Case(broadcast, outsider=True),
    "sparse_graph": Case(lambda wire: pair_masks(wire, neighbours), clients=6, colluders=3),
    "three_servers": Case(three_servers, modulus=FIELD64),
}
