import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from secagg_bench.base.errors import InputError
from secagg_bench.protocol import FixedPoint


def mean_through(code, updates, weights=None):
    weights = weights or [1] * len(updates)
    encoded = [code.encode(i, *pair) for i, pair in enumerate(zip(updates, weights, strict=True))]
    assert all(int(each.max()) < 2**code.modulus_bits for each in encoded)
    total = np.sum(encoded, axis=0, dtype=np.uint64) & np.uint64(2**code.modulus_bits - 1)
    mean, weight = code.decode(total, len(updates))
    assert weight == sum(weights)
    return mean


@given(
    arrays(float, (5, 4), elements=st.floats(-1, 1)),
    st.floats(1e-6, 1e6),
    st.integers(2, 40),
    st.lists(st.integers(0, 60_000), min_size=1, max_size=5).filter(any),
)
def test_the_weighted_mean_is_within_half_a_step(unit, clip, bits, weights):
    code = FixedPoint(5, 4, clip, bits, max(weights))
    updates = unit[: len(weights)] * clip
    error = mean_through(code, updates, weights) - np.average(updates, axis=0, weights=weights)
    assert np.abs(error).max() <= 0.501 * code.step


@pytest.mark.parametrize(
    ("clients", "bits", "weight"),
    [
        (1, 2, 1),
        (2, 2, 1),
        (4, 22, 256),
        (4, 22, 257),
        (256, 16, 1),
        (3, 22, 60_000),
        (4, 48, 2**14),
    ],
)
def test_the_largest_sums_do_not_wrap(clients, bits, weight):
    code = FixedPoint(clients, 3, bits=bits, max_weight=weight)
    mean = mean_through(code, [[8.0, -8.0, 0.0]] * clients, [weight] * clients)
    np.testing.assert_allclose(mean, [8, -8, 0], rtol=1e-15, atol=0)


def test_the_modulus_is_no_wider_than_in_the_paper():
    assert FixedPoint(1024, 1, bits=16).modulus_bits == 26


@given(st.integers(2, 48), st.floats(1e-3, 1e3), st.floats(-0.999, 0.999))
def test_multiples_of_the_step_are_exact(bits, clip, position):
    code = FixedPoint(3, 1, clip, bits)
    level = int(position * (2 ** (bits - 1) - 1))
    assert code.encode(0, [level * code.step])[0] == level % 2**code.modulus_bits


def test_float16_is_widened_before_it_is_scaled():
    code = FixedPoint(3, 2)
    assert mean_through(code, np.full((3, 2), 0.5, np.float16)) == pytest.approx(0.5, abs=code.step)


@pytest.mark.parametrize("saturate", [False, True])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_non_finite_entries_are_named(value, saturate):
    with pytest.raises(InputError, match=f"Client 2's update has {value} at entry 1.*finite"):
        FixedPoint(3, 3, saturate=saturate).encode(2, [0, value, 0])


def test_values_beyond_the_clip_are_refused_or_counted():
    update = np.array([8.0, 20.0, -9.0])
    with pytest.raises(InputError, match=r"Client 1's update has 20.0 at entry 1.*clip=8"):
        FixedPoint(2, 3).encode(1, update)
    code = FixedPoint(2, 3, saturate=True)
    assert mean_through(code, [update]) == pytest.approx([8, 8, -8])
    assert code.saturated(update) == 2
    assert update[1] == 20


@given(st.lists(st.integers(-(2**53), 2**53), min_size=3, max_size=3), st.integers(2, 40))
def test_integer_entries_are_summed_exactly(values, bits):
    code = FixedPoint(3, 3, bits=bits, max_weight=100, integers=np.array([True, False, True]))
    updates, weights = np.array([[value, 8, 100] for value in values], float), [1, 10, 100]
    exact = sum(value * weight for value, weight in zip(values, weights, strict=True)) / 111
    assert mean_through(code, updates, weights).tolist() == [exact, pytest.approx(8), 100]
    assert code.saturated(updates[0]) == 0


@pytest.mark.parametrize("value", [0.5, np.nan, np.inf, 2.0**54, 2**53 + 1, -(2**63)])
def test_integer_entries_must_be_whole_and_in_range(value):
    with pytest.raises(InputError, match=r"Client 0.*at entry 1.*whole number"):
        FixedPoint(2, 2, integers=np.array([False, True])).encode(0, np.array([0, value]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"clip": 0}, "clip"),
        ({"clip": -1}, "clip"),
        ({"clip": np.inf}, "clip"),
        ({"clip": 1e-320}, "too small"),
        ({"bits": 1}, "bits"),
        ({"bits": 49}, "bits"),
        ({"max_weight": 0}, "largest weight"),
        ({"max_weight": np.int64(2**50)}, "Lower bits"),
        ({"integers": np.ones(2, bool)}, "one flag"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        FixedPoint(3, 3, **options)


@pytest.mark.parametrize("weight", [-1, 11, 0.5])
def test_bad_weights_are_refused(weight):
    with pytest.raises(InputError, match="Client 1's weight"):
        FixedPoint(2, 1, max_weight=10).encode(1, [0.0], weight)


@pytest.mark.parametrize("update", [[0.0], [[0.0, 0.0]], [1j, 0], ["a", "b"]])
def test_misshapen_updates_are_refused(update):
    with pytest.raises(InputError, match="2 real numbers"):
        FixedPoint(2, 2).encode(0, update)


@pytest.mark.parametrize(
    ("total", "cause"), [([0, 0], "all zero"), ([0, 3], "no sum of 2"), ([0, 0, 1], "shape")]
)
def test_totals_without_a_mean_are_refused(total, cause):
    with pytest.raises(InputError, match=cause):
        FixedPoint(2, 1).decode(np.array(total, np.uint32), 2)
