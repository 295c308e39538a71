import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from secagg_bench import load_scheme
from secagg_bench.base.errors import InputError
from secagg_bench.base.updates import check_weights, stack_updates

ROWS = [[1.0, 2.0, 3.0], [2.0, 4.0, 8.0]]
MEAN = [1.5, 3.0, 5.5]


def mean_of(updates):
    stacked = stack_updates(updates)
    return stacked.restore(stacked.matrix.mean(axis=0))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_float_matrix_is_not_copied(dtype):
    updates = np.array(ROWS, dtype)
    assert stack_updates(updates).matrix is updates
    assert np.shares_memory(stack_updates(torch.from_numpy(updates)).matrix, updates)


@pytest.mark.parametrize(
    ("updates", "dtype"),
    [
        (ROWS, np.float64),
        (np.array(ROWS, ">f4"), np.float32),
        (np.array(ROWS, np.float16), np.float16),
        (np.array(ROWS, np.int32), np.float64),
        ([[1, 2, 3], ROWS[1]], np.float64),
        (list(np.array(ROWS, np.float32)), np.float32),
        (torch.tensor(ROWS, requires_grad=True), torch.float32),
        (torch.tensor(ROWS).long(), torch.float64),
        (tuple(torch.tensor(ROWS, dtype=torch.bfloat16)), torch.bfloat16),
    ],
)
def test_the_mean_comes_back_in_the_callers_form(updates, dtype):
    stacked, mean = stack_updates(updates), mean_of(updates)
    assert stacked.matrix.dtype in (np.dtype("=f4"), np.dtype("=f8"))
    assert stacked.integers is None
    assert mean.dtype == dtype
    assert mean.tolist() == MEAN


def test_state_dicts_keep_shapes_types_and_the_first_clients_order():
    def state(value, steps):
        return {
            "weight": torch.full((2, 3), value, dtype=torch.bfloat16),
            "steps": torch.tensor(steps),
            "mask": np.array([True, value > 1]),
            "bias": np.full(1, value, ">f2"),
        }

    updates = [state(1.0, 3), dict(reversed(state(2.0, 4).items())), state(3.0, 4)]
    mean = mean_of(updates)
    assert list(mean) == ["weight", "steps", "mask", "bias"]
    torch.testing.assert_close(mean["weight"], state(2.0, 4)["weight"])
    torch.testing.assert_close(mean["steps"], torch.tensor(4))
    np.testing.assert_array_equal(mean["mask"], np.array([True, True]), strict=True)
    np.testing.assert_array_equal(mean["bias"], np.float16([2]), strict=True)
    stacked = stack_updates(updates)
    assert stacked.matrix.dtype == np.float32
    assert stacked.integers.tolist() == [False] * 6 + [True] * 3 + [False]


def test_lists_of_layers_come_back_as_a_list_of_layers():
    def layers(value):
        return [np.full((2, 3), value, np.float32), torch.full((2,), value), np.int64(value)]

    updates = [layers(1.0), tuple(layers(5.0))]
    mean = load_scheme("plain").aggregate(updates, weights=[3, 1]).mean
    assert isinstance(mean, list)
    np.testing.assert_array_equal(mean[0], layers(2.0)[0], strict=True)
    torch.testing.assert_close(mean[1], layers(2.0)[1])
    assert mean[2] == 2
    assert stack_updates(updates).tensors == (("0", 6), ("1", 2), ("2", 1))


@pytest.mark.filterwarnings("ignore:.*quantize")
def test_torchs_quantised_tensors_are_decoded():
    rows = [torch.quantize_per_tensor(torch.tensor(row), 0.5, 3, torch.qint8) for row in ROWS]
    assert mean_of(rows).tolist() == MEAN


def test_a_large_counter_is_not_rounded_by_float32():
    assert mean_of([{"w": np.float32([1]), "n": np.array(2**24 + 1)}] * 2)["n"] == 2**24 + 1


def test_noisy_integers_saturate_instead_of_wrapping():
    stacked = stack_updates([{"a": np.uint8([0, 0]), "b": np.array([False]), "c": np.int64(0)}])
    restored = stacked.restore(np.array([-1.0, 300.0, -2.0, 1e30]))
    assert restored["a"].tolist() == [0, 255]
    assert restored["b"].tolist() == [False]
    assert restored["c"] > 2**62


@given(
    st.dictionaries(
        st.text(max_size=3),
        hnp.arrays(
            st.sampled_from(["f2", "f4", ">f8", "i2", ">u4", "i8"]),
            hnp.array_shapes(min_dims=0),
            elements=st.integers(0, 1000),
        ),
        min_size=1,
    )
)
def test_a_row_restores_to_its_state_dict(state):
    restored = mean_of([state])
    assert list(restored) == list(state)
    for key, array in state.items():
        assert restored[key].dtype == array.dtype.newbyteorder("=")
        assert np.array_equal(restored[key], array)


@pytest.mark.parametrize(
    ("updates", "message"),
    [
        ([], "no clients"),
        (np.zeros((0, 3)), "no clients"),
        (np.zeros((3, 0)), "no entries"),
        ([{}, {}], "no entries"),
        (np.zeros(3), r"shape \(3,\)"),
        ([1.0, 2.0], r"shape \(\)"),
        ([np.zeros((2, 2))], r"shape \(2, 2\)"),
        ({"w": np.zeros(3)}, "type dict"),
        ("updates.npy", "type str"),
        ([[1, 2], [3]], r"ragged: client 1 has shape \(1,\)"),
        ([{"w": np.zeros((2, 3))}, {"w": np.zeros((3, 2))}], "ragged: 'w' of client 1"),
        ([{"w": [1]}, {"w": [1], "b": [2]}], "client 1 has 'b' and client 0 does not"),
        ([{"w": [1]}, [1]], "Only one of client 0 and client 1"),
        ([[1, 2], [3, np.nan]], "Entry 1 of client 1 is NaN"),
        (np.array([[1, 2], [-np.inf, 0]]), "Entry 0 of client 1 is -inf"),
        ([{"w": [1, 2], "b": [0, np.inf]}], "Entry 1 of 'b' of client 0 is inf"),
        (np.ones((2, 2), complex), "complex128"),
        (torch.ones(2, 2, dtype=torch.complex64), "complex64"),
        ([{"w": None}], "'w' of client 0 is None"),
        ([[np.ones(2), None]], "layer 1 of client 0 is None"),
        ([{"w": [[1, 2], [3]]}], "Cannot read 'w' of client 0"),
        ([([np.ones(2)], 30)], "pass sample counts as weights"),
        ([(np.ones(2), np.int64(30))], "pass sample counts as weights"),
        ([[np.ones(2), np.ones(3)], [np.ones(2), np.ones(4)]], "ragged: layer 1 of client 1"),
    ],
)
def test_unusable_updates_are_refused(updates, message):
    with pytest.raises(InputError, match=message):
        stack_updates(updates)


def test_restore_refuses_a_vector_of_another_length():
    with pytest.raises(InputError, match="3 entries"):
        stack_updates(ROWS).restore(np.zeros(4))


def test_weights():
    np.testing.assert_array_equal(check_weights(None, 2), np.ones(2), strict=True)
    np.testing.assert_array_equal(check_weights(torch.tensor([0, 3]), 2), [0.0, 3.0], strict=True)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1], "each of the 2 clients"),
        (3, "each of the 2 clients"),
        ([1, -1], "client 1 is -1"),
        ([np.nan, 1], "client 0 is nan"),
        ([1e308, 1e308], r"client 0 is 1e\+308"),
        ([0, 0], "all zero"),
        (["1", "2"], "Only real numbers"),
    ],
)
def test_unusable_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        check_weights(weights, 2)


def test_torch_and_hydra_are_not_imported_without_need():
    script = """
import sys
from secagg_bench.base.updates import stack_updates
from secagg_bench.workloads.file import ArrayWorkload, FileWorkload
from secagg_bench.workloads.images import ImageWorkload
from secagg_bench.workloads.options import check_device

stack_updates([{"w": [1.0]}]).restore([2.0])
ArrayWorkload([[1.0]]).draw(0), FileWorkload("absent.pt"), check_device("cpu")
ImageWorkload(model={"_target_": "torch.nn.Linear"})
sys.exit(", ".join({"torch", "hydra"} & set(sys.modules)) or 0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
