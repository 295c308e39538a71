"""Protocols with one flaw each, and what the judge must say of it."""

import hashlib
from functools import partial

import numpy as np

from tests.wire.helpers import FIELD64, PRIME, Case, mask, others, pair_mask
from tests.wire.sound import (
    chain,
    light_secagg,
    neighbours,
    pair_masks,
    two_servers,
    upload,
    verified,
    with_helper,
)


def masked(shape):
    """With masks of this shape, made from a function that draws a sound one."""
    return partial(with_helper, shape=lambda w, i: shape(w, i, partial(mask, w, i, "helper")))


def beside(more):
    """Sound uploads, and after each `more(wire, input, mask)`."""

    def send(wire, i, own, sent):
        wire.send(i, "server", more(wire, wire.input(i), own))

    return partial(with_helper, beside=send)


def changed(words, at, values):
    words[at] = values
    return words


def in_groups(wire, i, size=5):
    return [j for j in others(wire, i) if j // size == i // size]


def ring_peers(wire, i):
    return [(i - 1) % len(wire.clients), (i + 1) % len(wire.clients)]


def bridged(wire, i):
    """Two cliques that share client 3."""
    return [j for j in others(wire, i) if max(i, j) <= 3 or min(i, j) >= 3]


def starred(wire, i):
    return others(wire, i) if i == 2 else [2]


def lasting_recovery(wire):
    """For a dropout, the long-lived key is handed over, and not the round's seed."""
    for i in wire.senders:
        for j in sorted(set(wire.clients) - set(wire.senders)):
            wire.reveal(i, "server", i, j, lasting=True)
    return pair_masks(wire, label=str(wire.index), lasting=True)


def eager_recovery(wire):
    """Any dropout makes the survivors hand over all their seeds."""
    for i in wire.senders * (wire.senders != wire.clients):
        for j in others(wire, i):
            wire.reveal(i, "server", i, j)
    return pair_masks(wire)


def late_recovery(wire):
    """Whoever leaves after uploading has its masks opened."""
    for j in sorted(set(wire.senders) - set(wire.survivors)):
        for i in wire.survivors:
            wire.reveal(i, "server", i, j)
    return pair_masks(wire)


def kept_mask(wire, i, draw):
    if i not in wire.state:
        wire.state[i] = draw()
    return wire.state[i]


def scaled_repeat(wire, i, draw):
    words = draw(size=max(wire.dimension, 3001))
    return changed(words, 3000, wire.ring.times(words[77], 3))[: wire.dimension]


def recurrence(wire, i, draw):
    words = draw(size=4096)
    return np.append(words, wire.ring.add(words[:-1], words[1:]))[: wire.dimension]


def polynomial_mask(wire, i, draw):
    terms = (wire.ring.times(draw(label=str(k), lasting=True), wire.index**k) for k in range(5))
    return wire.ring.sum(terms)


def split_later(wire):
    """It keeps state, and one late round masks only within groups."""
    wire.state["begun"] = True
    return pair_masks(wire, partial(in_groups, size=2 if wire.index == 9 else 99))


def unreduced(wire):
    ring = wire.ring
    sent = [wire.send(i, "server", wire.input(i) + mask(wire, i, "helper")) for i in wire.senders]
    masks = wire.send("helper", "server", ring.sum(mask(wire, i, "helper") for i in wire.senders))
    return ring.subtract(ring.of(sum(sent)), masks)


def shared_squares(wire):
    """The sum of the squares is shared and opened just as the sum is."""
    ring, square = wire.ring, partial(mask, wire, label="square")
    for i in wire.senders:
        wire.send(i, "server", ring.add(ring.times(*[wire.input(i)] * 2), square(i, "helper")))
    wire.send("helper", "server", ring.sum(square(i, "helper") for i in wire.senders))
    return with_helper(wire)


def sum_by_weight(wire):
    """The helper also sums the masks of each weight apart."""
    for weight in sorted(set(wire.weights)):
        alike = (i for i in wire.senders if wire.weights[i] == weight)
        wire.send("helper", "server", wire.ring.sum(mask(wire, i, "helper") for i in alike))
    return with_helper(wire)


def rejected_opened(wire):
    total = verified(wire)
    wire.reveal("helper", "server", wire.clients[-1], "helper")
    return total


def peeking(wire):
    """The server adds the shares that went to the helper."""
    sent = []
    for i in wire.senders:
        sent += [upload(wire, i, wire.ring.subtract(0, mask(wire, i)))]
        sent += [wire.send(i, "helper", mask(wire, i))]
    return wire.ring.sum(sent)


def borrowed_coins(wire):
    """Each client takes off the private mask of the next."""
    n, ring = len(wire.clients), wire.ring
    masks = (ring.subtract(mask(wire, i), mask(wire, (i + 1) % n)) for i in wire.clients)
    return ring.sum(upload(wire, i, one) for i, one in enumerate(masks))


def trusted_rejection(wire):
    """The server rejects by reading the input itself."""
    ring = wire.ring
    good = [i for i in wire.senders if np.abs(ring.signed(wire.input(i))).max() < 2**19]
    for i in set(wire.senders) - set(good):
        wire.reject(i)
    total = ring.sum([np.zeros(wire.dimension, np.uint64)] + [wire.input(i) for i in good])
    for i in wire.senders:
        upload(wire, i, mask(wire, i))
    return total


def no_recovery(wire):
    masks = ([pair_mask(wire, i, j) for j in others(wire, i)] for i in wire.senders)
    return wire.ring.sum(upload(wire, i, *own) for i, own in zip(wire.senders, masks, strict=True))


def narrow_pairs(wire):
    def own(i, j):
        return np.sign(j - i) * wire.coins(i, j).integers(2**31, size=wire.dimension)

    masks = (wire.ring.of(sum(own(i, j) for j in others(wire, i))) for i in wire.clients)
    return wire.ring.sum(upload(wire, i, one) for i, one in enumerate(masks))


def expanded(wire, i, draw):
    rng = np.random.default_rng(wire.coins(i, "helper").integers(2**16))
    return wire.ring.random(rng, wire.dimension)


def noisy_copy(wire):
    """Each mask is also sent with a little noise, as if that were a cipher."""

    def send(wire, i, own, sent):
        noise = wire.ring.of(wire.coins(i).integers(-100, 100, wire.dimension))
        wire.send(i, "server", wire.ring.add(own, noise))

    return with_helper(wire, beside=send)


def stand_in(wire):
    sent = (upload(wire, i, assumed="Paillier is secure") for i in wire.senders)
    return wire.ring.sum(sent)


def in_order_of_size(wire):
    sizes = {i: np.abs(wire.ring.signed(wire.input(i))).sum() for i in wire.senders}
    for i in sorted(sizes, key=sizes.get):
        wire.send(i, "server", 0)
    return with_helper(wire)


def sealed_support(wire, i, own, sent):
    """The helper is told, through the server, which entries are large."""
    large = np.flatnonzero(np.abs(wire.ring.signed(wire.input(i))) > 2**15)
    wire.send(i, "helper", large, via="server")


def sized_to_fit(wire, x, m):
    """A header of zeros, in the least type that would hold the input."""
    return np.zeros(4, np.min_scalar_type(-int(np.abs(wire.ring.signed(x)).max()) - 1))


def outliers_in_the_clear(wire, x, m):
    """Entries that are large, but not yet beyond suspicion, are reported."""
    sizes = np.abs(wire.ring.signed(x)) * wire.step
    return x * ((sizes > 1) & (sizes < 4))


def catching_up(wire):
    """For a client that is back, the helper sends the mask that it last prepared for it."""
    for i in sorted(wire.state.get("away", set()) & set(wire.senders)):
        wire.send("helper", "server", mask(wire, i, "helper"))
    wire.state["away"] = set(wire.clients) - set(wire.senders)
    return with_helper(wire)


def committed(wire, i, own, sent):
    digest = hashlib.sha256(wire.input(i).tobytes()).digest()
    wire.send(i, "server", digest, assumed="SHA-256 is one-way")


def leader_of_the_day(wire):
    """Every seventh round, one client is handed the seeds of another, to check them."""
    if wire.index % 7 == 6:
        wire.reveal("helper", wire.index % len(wire.clients), 1, "helper")
    return with_helper(wire)


LONG = {"dimension": 5000, "clients": 4}

LEAKING = {
    # Masks.
    "public_mask": Case(
        masked(lambda w, i, draw: mask(w, label=str(i))),
        "the updates of clients 0 to 5: no secret coin masks the message from client 0",
    ),
    "one_mask_for_all": Case(
        masked(lambda w, i, draw: mask(w, *w.clients, "helper")),
        "the update of client ., modulo 2\\^31: .* same mask",
    ),
    "scalar_mask": Case(
        masked(lambda w, i, draw: np.repeat(draw(size=1), w.dimension)),
        "client 0's entry .* minus client 0's entry .*: entry 0 .* has the same mask as entry",
    ),
    "even_masks": Case(
        masked(lambda w, i, draw: w.ring.times(draw(), 2)), r"update of client \d, modulo 2\^1\b"
    ),
    "narrow_masks": Case(
        masked(
            lambda w, i, draw: w.ring.of(w.coins(i, "helper").integers(2**30, size=w.dimension))
        ),
        "masks are not uniform",
    ),
    "halved_masks": Case(
        masked(lambda w, i, draw: draw() >> 2), "masks are not uniform", dimension=500
    ),
    "unreduced": Case(unreduced, "the masks leave some bits bare"),
    "noisy_copy_of_mask": Case(noisy_copy, "the update of client .*, but for noise"),
    "stand_in_cipher": Case(stand_in, "no secret coin masks"),
    # They need size.
    "tiled_mask": Case(
        masked(lambda w, i, draw: np.resize(draw(size=4096), w.dimension)),
        "client 0's entry 0 minus client 0's entry 4096: .* same mask",
        **LONG,
    ),
    "bare_tail": Case(
        masked(lambda w, i, draw: changed(draw(), slice(4096, None), 0)),
        "no secret coin masks entries 4096 to 4999",
        **LONG,
    ),
    "one_scaled_repeat": Case(
        masked(scaled_repeat), "3 times client 0's entry 77 minus client 0's entry 3000", **LONG
    ),
    "mask_by_recurrence": Case(masked(recurrence), "plus client .'s entry .* minus", **LONG),
    "sixteen_labels": Case(
        masked(lambda w, i, draw: mask(w, *w.clients, "helper", label=f"{i:02x}"[-1])),
        "client 0's update minus client 16's update",
        clients=17,
        dimension=4,
    ),
    "groups": Case(partial(pair_masks, peers=in_groups), "the sum of clients 0 to 4", clients=10),
    # Across rounds.
    "lasting_mask": Case(
        partial(pair_masks, lasting=True), "update in round 0 minus client .'s update in round"
    ),
    "byte_counter": Case(
        masked(lambda w, i, draw: draw(label=str(w.index % 256), lasting=True)),
        "update in round 0 minus client .'s update in round 256",
        rounds=300,
    ),
    "mask_kept_in_state": Case(masked(kept_mask), "update in round 0 minus"),
    "mask_times_round": Case(
        masked(lambda w, i, draw: w.ring.times(draw(lasting=True), w.index + 1)),
        "in round 0 .* in round",
        modulus=PRIME,
    ),
    "split_later": Case(split_later, "the sum of clients . and . in round 9", clients=4),
    "one_clear_round": Case(
        masked(lambda w, i, draw: draw() * (w.index != 99)),
        "no secret coin masks the message from client 0 to the server in round 99",
        rounds=300,
    ),
    # Dropouts and weights.
    "lasting_recovery": Case(
        lasting_recovery, "drops out .* in round .* the update of", dropouts=1
    ),
    "eager_recovery": Case(eager_recovery, "When client 0 drops out .* the updates of", dropouts=1),
    "late_recovery": Case(
        late_recovery, "drops out after uploading, .* the update of client 0", dropouts=1, late=True
    ),
    "ring_with_dropouts": Case(
        partial(pair_masks, peers=ring_peers),
        r"When clients \d and \d drop out before uploading, the server learns the update of",
        clients=10,
        dropouts=2,
    ),
    "weighted_mask": Case(
        masked(lambda w, i, draw: w.ring.times(draw(), w.weights[i] // 6)),
        "no secret coin masks",
        weighted=True,
    ),
    "sum_by_weight": Case(sum_by_weight, "the (sum|updates?) of client", weighted=True),
    # Beside a sound upload.
    "norm": Case(
        beside(lambda w, x, m: np.linalg.norm(w.ring.signed(x))),
        "no secret coin masks message 2 from client 0",
    ),
    "sparsity": Case(beside(lambda w, x, m: np.flatnonzero(x)), "or their length"),
    "overflow_flag": Case(
        beside(lambda w, x, m: np.abs(w.ring.signed(x)).max() > 2**20), "no secret coin masks"
    ),
    "mask_checksum": Case(
        beside(lambda w, x, m: w.ring.sum(m[:, None])), "message 2 from client 0", dimension=12
    ),
    "two_mask_words": Case(
        beside(lambda w, x, m: w.ring.add(m[len(m) // 3 :][:1], m[len(m) // 2 :][:1])),
        "entries 1666 and 2500 of message 1",
        **LONG,
    ),
    "masked_sizes": Case(
        beside(lambda w, x, m: w.ring.add(m, w.ring.of(abs(w.ring.signed(x))))),
        "learns more than the sum: .* same mask",
    ),
    "shared_squares": Case(
        shared_squares, "more than the sum, from entry . of message 1 from client 0"
    ),
    "rejected_opened": Case(rejected_opened, "client 5", modulus=FIELD64),
    "commitment_without_nonce": Case(partial(with_helper, beside=committed), "no secret coin"),
    "outliers": Case(beside(outliers_in_the_clear), "no secret coin masks .*message 2"),
    "catching_up": Case(catching_up, "drops out .* the update of client", dropouts=1),
    # In the traffic, and in no number.
    "order_of_arrival": Case(in_order_of_size, "the inputs decide which messages it gets"),
    "sealed_length": Case(partial(with_helper, beside=sealed_support), "or their length"),
    "width_of_a_type": Case(beside(sized_to_fit), "or their length"),
    # Colluders.
    "leader_of_the_day": Case(leader_of_the_day, "update of client 1", colluders=1, rounds=60),
    "both_servers": Case(
        two_servers,
        "server, with 'helper', learns the updates of clients 0 to 5",
        helpers=("helper",),
    ),
    "ring_neighbours": Case(
        partial(pair_masks, peers=partial(neighbours, reach=1)),
        r"with clients \d+ and \d+, learns the update of client",
        clients=12,
        colluders=2,
    ),
    "bridge": Case(
        partial(pair_masks, peers=bridged),
        "with client 3, learns the sum of clients (0 to 2|4 to 6)",
        clients=7,
        colluders=1,
    ),
    "star": Case(
        partial(pair_masks, peers=starred), "with client 2, learns the updates", colluders=1
    ),
    "chain_neighbours": Case(chain, "learns the (update|sum) of", colluders=2),
    "light_past_threshold": Case(
        light_secagg, "client .'s entry|combination", colluders=3, modulus=PRIME
    ),
    "light_clear_relay": Case(
        partial(light_secagg, via=None), "the updates of clients 0 to 5", modulus=PRIME
    ),
    "light_points_overlap": Case(
        partial(light_secagg, first_point=1), "with client 0, learns", colluders=1, modulus=PRIME
    ),
    "seed_on_open_link": Case(
        partial(with_helper, beside=lambda w, i, *_: w.reveal(i, "server", i, "helper")),
        "An outsider learns the updates",
        outsider=True,
    ),
}

NOT_LINEAR = "is not linear in inputs and uniform words"
DOUBTFUL = {
    "top_of_mask": Case(
        beside(lambda w, x, m: m >> 24), f"message 2 from client 0 .* {NOT_LINEAR}"
    ),
    "parity_of_one_word": Case(beside(lambda w, x, m: m[len(m) // 2] % 2), NOT_LINEAR, **LONG),
    "mask_xor_input": Case(beside(lambda w, x, m: m ^ x), NOT_LINEAR),
    "squared_mask": Case(beside(lambda w, x, m: w.ring.times(m, m)), NOT_LINEAR, modulus=PRIME),
    "unexplained_proof": Case(partial(verified, assumed=""), NOT_LINEAR, modulus=FIELD64),
    "narrow_pairs": Case(narrow_pairs, f"{NOT_LINEAR}|not uniform"),
    "short_seed": Case(masked(expanded), f"{NOT_LINEAR}|not uniform"),
    "polynomial_in_the_round": Case(masked(polynomial_mask), "same lasting coins", modulus=PRIME),
    "mask_left_out_by_chance": Case(
        masked(lambda w, i, draw: draw() * (w.coins(i, "helper", label="skip").random() > 0.005)),
        "Only coins that are not uniform words cover .* in round",
        rounds=300,
    ),
    "peeking": Case(peeking, "The result depends on .* that the server does not have"),
    "borrowed_coins": Case(
        borrowed_coins, "from client 0 to the server depends on .* client 0 does"
    ),
    "trusted_rejection": Case(trusted_rejection, "who is rejected, depends on"),
    "own_randomness": Case(
        masked(lambda w, i, draw: w.ring.random(np.random.default_rng(), w.dimension)),
        "Two plays with the same coins differ",
    ),
    "no_recovery": Case(no_recovery, "drops out .* the result is not the sum", dropouts=1),
}
