import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given
from hypothesis import strategies as st

from secagg_bench.base.errors import RoundAborted
from secagg_bench.protocol import masks, shamir, words
from secagg_bench.protocol.keys import X25519, FiniteField, derive_key
from secagg_bench.protocol.masks import Mask, apply_masks, entropy_source
from tests.protocol.helpers import flip, small

unhex = bytes.fromhex
secrets = st.binary(min_size=32, max_size=32)


def test_x25519_matches_rfc_7748():
    alice = X25519(unhex("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a"))
    bob = X25519(unhex("5dab087e624a8a4b79e17f8b83800ee66f3bb1292618b6fd1c2f8b27ff88e0eb"))
    assert alice.public.hex() == "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"
    assert bob.public.hex() == "de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f"
    shared = unhex("4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742")
    assert alice.exchange(bob.public) == bob.exchange(alice.public) == shared


def test_key_derivation_matches_rfc_5869_case_3():
    expected = "8da4e775a563c18f715f802a063c5a31b8a11f5c5ee1879ec3454e5f3c738d2d"
    assert derive_key(b"\x0b" * 22, b"").hex() == expected


def test_masks_match_nist_sp_800_38a_f_5_1():
    seed = unhex("2b7e151628aed2a6abf7158809cf4f3c f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff")
    plain = unhex("6bc1bee22e409f96e93d7e117393172a ae2d8a571e03ac9c9eb76fac45af8e51")
    cipher = unhex("874d6191b620e3261bef6864990db6ce 9806f66b7970fdff8617187bb9fffdff")
    mask = np.zeros(8, "<u4")
    apply_masks(mask, [Mask(seed, 1)])
    assert (mask ^ np.frombuffer(plain, "<u4")).tobytes() == cipher


def test_the_finite_field_is_rfc_7919s():
    # The prime is defined by the binary digits of e, summed here with 64 guard bits.
    term, e, count = 1 << (1918 + 64), 0, 0
    while term:
        e, count = e + term, count + 1
        term //= count
    assert 2**2048 - 2**1984 + ((e >> 64) + 560316) * 2**64 - 1 == FiniteField.PRIME


def test_finite_field_agreement_is_g_to_the_ab():
    a, b = bytes(range(32)), bytes(range(32, 64))
    expected = pow(2, int.from_bytes(a) * int.from_bytes(b), FiniteField.PRIME)
    assert int.from_bytes(FiniteField(a).exchange(FiniteField(b).public)) == expected


@pytest.mark.parametrize("offset", [-1, 0, 1])
@pytest.mark.parametrize("near", [0, FiniteField.PRIME], ids=["zero", "prime"])
def test_finite_field_refuses_degenerate_keys(near, offset):
    with pytest.raises(RoundAborted, match="small order"):
        FiniteField(b"a" * 32).exchange(abs(near + offset).to_bytes(256))


def test_pair_seeds_depend_on_round_and_context():
    key, public = X25519(b"a" * 32), X25519(b"b" * 32).public
    settings = [(0, b""), (1, b""), (1, b"1"), (11, b"")]
    seeds = {masks.pair_seed(small(round_index=i), key, public, text) for i, text in settings}
    assert len(seeds) == len(settings)


@pytest.mark.parametrize("word", ["<u4", "<u8"])
@pytest.mark.parametrize("length", [0, 1, 40_001, 1_100_003])
def test_chunked_and_threaded_masks_equal_whole_keystreams(word, length):
    # The second seed's counter wraps after one block.
    seeds = bytes(range(32)), b"k" * 16 + b"\xff" * 16
    first, second = (
        np.frombuffer(
            Cipher(algorithms.AES(seed[:16]), modes.CTR(seed[16:]))
            .encryptor()
            .update(bytes(length * np.dtype(word).itemsize)),
            word,
        )
        for seed in seeds
    )
    vector = np.arange(length, dtype=word)
    expected = vector + first - second
    apply_masks(vector, [Mask(seeds[0], 1), Mask(seeds[1], -1)])
    np.testing.assert_array_equal(vector, expected)


def test_every_byte_of_a_seed_changes_its_mask():
    seeds = [bytes(32)] + [flip(bytes(32), index) for index in range(32)]
    assert len({masks.keystream(seed).update(bytes(16)) for seed in seeds}) == 33


@pytest.mark.parametrize("bits", range(1, 65))
def test_packing_equals_its_plain_form_and_inverts(bits):
    vector = np.frombuffer(entropy_source(bits)(88), words.word_type(bits))[:11]
    values = [int(value) % 2**bits for value in vector]
    plain = b"".join(bytes(v >> 8 * byte & 255 for v in values) for byte in range(bits // 8))
    for bit in range(bits // 8 * 8, bits):
        plain += int("".join(str(v >> bit & 1) for v in values).ljust(16, "0"), 2).to_bytes(2)
    assert words.pack(vector, bits) == plain
    assert words.packed_size(11, bits) == len(plain)
    assert words.unpack(plain, 11, bits).tolist() == values


@given(secrets, st.sets(st.integers(0, 10_000), min_size=2, max_size=12), st.data())
def test_any_t_shares_recover_the_secret_and_fewer_do_not(secret, holders, data):
    threshold = data.draw(st.integers(2, len(holders)))
    shares = shamir.split(secret, threshold, holders, entropy_source(0))
    chosen = data.draw(st.permutations(sorted(shares.items())))[:threshold]
    assert shamir.Combiner(threshold).combine(dict(chosen), "it") == secret
    assert shamir.Combiner(threshold - 1).combine(dict(chosen[1:]), "it") != secret
    with pytest.raises(RoundAborted, match=f"Only {threshold - 1} shares of it"):
        shamir.Combiner(threshold).combine(dict(chosen[1:]), "it")


def test_shares_are_values_of_the_polynomial():
    secret, entropy = b"\xff" * 32, entropy_source(0)
    a, b = (int.from_bytes(entropy(48)) for _ in range(2))
    for holder, share in shamir.split(secret, 3, range(5), entropy_source(0)).items():
        x = holder + 1
        assert int.from_bytes(share) == (a * x**2 + b * x + int.from_bytes(secret)) % shamir.PRIME


def test_the_share_field_is_prime():
    assert {pow(base, shamir.PRIME - 1, shamir.PRIME) for base in (2, 3, 5, 7, 11)} == {1}
