"""Every check that a client or the server makes, tripped by a message that is otherwise sound."""

from dataclasses import replace

import pytest

from secagg_bench.base.errors import RoundAborted
from secagg_bench.protocol import MessageRejected, sealing
from secagg_bench.protocol.keys import X25519, FiniteField
from secagg_bench.protocol.messages import Endorsements, Inbox, Roster, Survivors, serialise
from tests.protocol.helpers import Paused, flip, play, small, sum_of, without

STRANGER = X25519(b"s" * 32).public
ALL = tuple(range(7))


def refuses(paused, message, complaint):
    """Client 0 aborts on `message`, and then ignores even the honest request."""
    honest = paused.requests[0]
    with pytest.raises(RoundAborted, match=complaint):
        paused.tell(0, message)
    with pytest.raises(MessageRejected, match="is not at"):
        paused.deliver(0, honest)


def drop(roster, *clients):
    return Roster(*(without(table, *clients) for table in vars(roster).values()))


def put(message, field, client, entry):
    return replace(message, **{field: getattr(message, field) | {client: entry}})


@pytest.mark.parametrize(
    ("active", "forge", "complaint"),
    [
        (False, lambda r: drop(r, 2, 3, 4, 5, 6), "Only 2 clients are on the roster"),
        (False, lambda r: drop(r, 0), "own keys"),
        (False, lambda r: put(r, "mask_keys", 0, STRANGER), "own keys"),
        (False, lambda r: put(r, "encryption_keys", 0, STRANGER), "own keys"),
        (False, lambda r: replace(r, mask_keys=without(r.mask_keys, 1)), "lacks"),
        (False, lambda r: put(r, "mask_keys", 1, r.mask_keys[2]), "repeats"),
        (False, lambda r: put(r, "mask_keys", 1, r.encryption_keys[1]), "repeats"),
        (False, lambda r: put(r, "encryption_keys", 1, bytes(32)), "small order"),
        (True, lambda r: put(r, "mask_keys", 1, STRANGER), "1 did not sign"),
        (True, lambda r: put(r, "encryption_keys", 1, STRANGER), "1 did not sign"),
        (True, lambda r: replace(r, signatures=without(r.signatures, 1)), "1 did not sign"),
    ],
)
def test_a_client_checks_the_roster(active, forge, complaint):
    paused = Paused(small(active=active), "share_keys")
    refuses(paused, forge(paused.request(0)), complaint)


P, Q = 2**255 - 19, FiniteField.PRIME
ORDER_8 = 325606250916557431795983626356110631294008115727848805560023387167927233504


@pytest.mark.parametrize("field", ["mask_keys", "encryption_keys"])
@pytest.mark.parametrize(
    ("agreement", "forge", "complaint"),
    [
        ("x25519", lambda _: 0, "small order"),
        ("x25519", lambda _: 1, "small order"),
        ("x25519", lambda _: P - 1, "small order"),
        ("x25519", lambda _: ORDER_8, "small order"),
        ("x25519", lambda _: P, "not canonical"),
        ("x25519", lambda _: P + 9, "not canonical"),
        ("x25519", lambda key: key ^ 2**255, "not canonical"),
        ("x25519", lambda key: pow(key, -1, P), "repeats"),  # plus the point of order 2
        ("finite_field", lambda _: 0, "not canonical"),
        ("finite_field", lambda _: 1, "small order"),
        ("finite_field", lambda _: Q - 1, "not canonical"),
        ("finite_field", lambda _: Q + 4, "not canonical"),
        ("finite_field", lambda key: Q - key, "not canonical"),
        ("finite_field", lambda key: key, "repeats"),
    ],
)
@pytest.mark.parametrize("copied", [0, 2], ids=["own", "peer"])
def test_a_weak_or_disguised_key_aborts_at_share_keys(field, agreement, forge, complaint, copied):
    paused = Paused(small(3, 2, key_agreement=agreement), "share_keys")
    roster, order = paused.request(0), "little" if agreement == "x25519" else "big"
    key = getattr(roster, field)[copied]
    forged = forge(int.from_bytes(key, order)).to_bytes(len(key), order)
    refuses(paused, put(roster, field, 1, forged), complaint)


def test_canonical_finite_field_keys_are_those_of_eulers_criterion():
    values = [*range(1, 9), *(pow(7, 999 + power, Q) for power in range(4))]
    expected = [pow(value, Q // 2, Q) == 1 for value in values]
    assert [FiniteField.is_canonical(value.to_bytes(256)) for value in values] == expected
    assert set(expected) == {False, True}


def test_a_client_refuses_a_non_neighbour():
    paused = Paused(small(neighbours=4), "share_keys")
    outsider = min(set(ALL) - paused.parameters.group(0))
    refuses(paused, paused.request(outsider), "non-neighbour")


def test_a_signature_on_keys_holds_for_one_round():
    paused = Paused(small(active=True, round_index=1), "share_keys")
    roster = paused.request(0)
    claim = sealing.keys_statement(small(), 1, roster.encryption_keys[1], roster.mask_keys[1])
    stale = paused.secrets[1].signer().sign(claim)
    refuses(paused, put(roster, "signatures", 1, stale), "1 did not sign")


@pytest.mark.parametrize(
    ("forge", "complaint"),
    [
        (lambda sealed: {1: sealed[1]}, "Only 2 clients shared"),
        (lambda sealed: sealed | {0: sealed[1]}, "outside the roster"),
    ],
)
def test_a_client_checks_its_inbox(forge, complaint):
    paused = Paused(small(), "masked_input")
    refuses(paused, Inbox(forge(paused.request(0).sealed)), complaint)


@pytest.mark.parametrize("active", [False, True])
@pytest.mark.parametrize(
    ("survivors", "complaint"),
    [
        (Survivors((0, 1, 2), (2,)), "both alive and dropped"),
        (Survivors((1, 2, 3), (0,)), "not listed as a survivor"),
        (Survivors((0, 1), (2, 3)), "Only 2 clients are listed"),
        (Survivors((0, 1, 6), ()), "never shared"),
        (Survivors((0, 1, 2), (6,)), "never shared"),
    ],
)
def test_a_client_checks_the_survivors(active, survivors, complaint):
    paused = Paused(small(active=active), "share_keys")
    del paused.requests[6]
    paused.run_to("consistency" if active else "unmasking")
    refuses(paused, survivors, complaint)


def test_a_client_answers_one_list_only():
    paused = Paused(small(), "unmasking")
    release = paused.tell(0, Survivors(ALL, ()))
    assert (release.key_shares, set(release.seed_shares)) == ({}, set(ALL))
    with pytest.raises(MessageRejected, match="is not at"):
        paused.deliver(0, serialise(paused.parameters, 0, Survivors(ALL[:-1], (6,))))


def test_a_client_wants_t_signatures_from_survivors():
    paused = Paused(small(active=True), "unmasking")
    signatures = paused.request(0).signatures
    refuses(paused, Endorsements(without(signatures, 2, 3, 4, 5, 6)), "Only 2 clients signed")

    paused = Paused(small(active=True), "unmasking", never_upload={6})
    claim = sealing.survivors_statement(paused.parameters, ALL[:-1])
    signature = paused.secrets[6].signer().sign(claim)
    refuses(paused, put(paused.request(0), "signatures", 6, signature), "not a survivor")


def test_a_client_notices_that_a_peer_signed_another_list():
    paused = Paused(small(active=True), "consistency")
    paused.submit(1, paused.tell(1, Survivors(ALL[:-1], (6,))))
    paused.run_to("unmasking")
    refuses(paused, paused.request(0), "1 did not sign the same list")


def wrong_ids(paused):
    """What client 1 would send if it sealed other ids under the right key and nonce."""
    own, other = (X25519(paused.secrets[client].encryption_key) for client in (1, 0))
    cipher = sealing.AESGCM(sealing.channel_key(paused.parameters, own, other.public))
    return cipher.encrypt(sealing._nonce(1, 0), bytes(8 + 66), None)


@pytest.mark.parametrize(
    ("forge", "complaint"),
    [
        (lambda paused: flip(paused.request(0).sealed[1]), "fail authentication"),
        (lambda paused: paused.request(1).sealed[0], "fail authentication"),
        (wrong_ids, "wrong ids"),
    ],
    ids=["altered", "reflected", "ids"],
)
def test_a_client_checks_the_shares_that_it_opens(forge, complaint):
    paused = Paused(small(), "masked_input")
    paused.submit(0, paused.tell(0, put(paused.request(0), "sealed", 1, forge(paused))))
    paused.run_to("unmasking")
    refuses(paused, paused.request(0), complaint)


def test_a_client_ignores_what_is_not_meant_for_it():
    paused = Paused(small(), "share_keys")
    for data in paused.requests[1], serialise(paused.parameters, 0, Inbox({})):
        with pytest.raises(MessageRejected, match="expected its Roster"):
            paused.deliver(0, data)
    assert paused.finish()[1] == ALL


def test_the_server_notices_a_changed_key():
    paused = Paused(small(), "share_keys")
    paused.submit(0, paused.tell(0, put(paused.request(0), "mask_keys", 1, STRANGER)))
    with pytest.raises(RoundAborted, match="Client 0 masked with other keys"):
        paused.finish()


def test_the_server_notices_a_lost_ciphertext():
    paused = Paused(small(), "masked_input")
    upload = paused.tell(0, Inbox(without(paused.request(0).sealed, 1)))
    with pytest.raises(RoundAborted, match="Client 0 masked with other keys"):
        paused.submit(0, upload)


@pytest.mark.parametrize(
    ("field", "owner", "secret"), [("key_shares", 6, "mask key"), ("seed_shares", 1, "self-mask")]
)
def test_the_server_notices_a_corrupt_share(field, owner, secret):
    paused = Paused(small(), "unmasking", never_upload={6})
    release = paused.tell(0, paused.request(0))
    paused.submit(0, put(release, field, owner, flip(getattr(release, field)[owner], 9)))
    with pytest.raises(RoundAborted, match=f"client {owner}'s {secret}.* is corrupt"):
        paused.finish()


@pytest.mark.parametrize(
    ("stage", "field", "complaint", "contributors"),
    [("share_keys", "sealed", "its roster", ALL[1:]), ("unmasking", "seed_shares", "asked", ALL)],
)
def test_the_server_treats_an_incomplete_answer_as_lost(stage, field, complaint, contributors):
    paused = Paused(small(), stage)
    answer = paused.tell(0, paused.request(0))
    with pytest.raises(MessageRejected, match=complaint):
        paused.submit(0, replace(answer, **{field: without(getattr(answer, field), 1)}))
    assert paused.finish()[0].tolist() == sum_of(paused.parameters, contributors)


def test_the_server_counts_no_upload_twice_or_late():
    paused = Paused(small(), "masked_input")
    upload, late = (paused.tell(client, paused.request(client)) for client in (0, 1))
    paused.submit(0, upload)
    with pytest.raises(MessageRejected, match="No answer is awaited"):
        paused.submit(0, upload)
    paused.run_to("unmasking")
    with pytest.raises(MessageRejected, match="No answer is awaited"):
        paused.submit(1, late)
    with pytest.raises(MessageRejected, match="no answer to unmasking"):
        paused.submit(0, upload)
    assert paused.finish()[0].tolist() == sum_of(paused.parameters, (0, *ALL[2:]))


def test_an_old_upload_is_caught_even_under_the_same_round_number():
    old = play(small(), seed=1).wire.messages
    upload = next(each for each in old if (each.stage, each.sender) == ("masked_input", 0))
    with pytest.raises(RoundAborted, match="other keys"):
        Paused(small(), "masked_input").server.receive(upload.data)
