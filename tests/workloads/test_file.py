import functools
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import safetensors.torch
import torch

from secagg_bench.base.errors import InputError, NotApplicable
from secagg_bench.workloads.base import Size
from secagg_bench.workloads.file import ArrayWorkload, FileWorkload
from secagg_bench.workloads.file.layout import LIMITS
from tests.workloads.helpers import cut_off

UPDATES = np.arange(12.0).reshape(3, 4)
TENSOR = torch.tensor(UPDATES)
COUNTS = [5, 1, 2]
STATES = [{"a.weight": row[:3].view(1, 3).clone(), "steps": row[3].long()} for row in TENSOR]


def write(folder, files):
    """Save each value in the format of its name, and return the first name's file or folder."""
    for name, value in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(value, bytes):
            path.write_bytes(value)
        elif path.suffix == ".npy":
            np.save(path, value)
        elif path.suffix == ".npz":
            np.savez_compressed(path, **value)
        elif path.suffix == ".safetensors":
            safetensors.torch.save_file(value, path)
        else:
            torch.save(value, path)
    return folder / next(iter(files)).split("/")[0]


def per_client(suffix, values):
    return {f"f/Client_{n}{suffix}": value for n, value in zip((1, 2, 10), values, strict=True)}


FOLDER = per_client(".npy", UPDATES)
LITTER = dict.fromkeys(["f/.DS_Store", "f/._Client_1.npy", "f/Thumbs.db", "f/README.md"], b"x")
CHECKPOINTS = [{"model": s, "num_samples": n} for s, n in zip(STATES, COUNTS, strict=True)]


@pytest.mark.parametrize(
    ("files", "options", "counts"),
    [
        *[({"u.npy": UPDATES.astype(t)}, {}, None) for t in ("f2", ">f4", ">f8", "i4")],
        ({"u.npy": np.asfortranarray(UPDATES)}, {}, None),
        ({"u.npy": UPDATES}, {"counts": COUNTS}, COUNTS),
        ({"u.npy": UPDATES, "n.npy": COUNTS}, {"counts": "n.npy"}, COUNTS),
        ({"u.npy": UPDATES, "n.csv": b"\xef\xbb\xbf5\r\n1\r\n2\r\n"}, {"counts": "n.csv"}, COUNTS),
        ({"u.npz": {"g": UPDATES, "ids": [7, 8, 9]}}, {}, None),
        ({"u.npz": {"g": UPDATES, "weights": COUNTS}}, {}, COUNTS),
        ({"u.npz": {"g": UPDATES, "weights": np.ones(4)}}, {}, None),
        ({"u.npz": {"weights": UPDATES, "counts": COUNTS}}, {}, COUNTS),
        ({"u.npz": {"g": UPDATES, "counts": [1, 1, 1], "n": COUNTS}}, {"counts": "n"}, COUNTS),
        ({"u.npz": {"g": UPDATES, "h": -UPDATES, "notes": {}}}, {"key": "g"}, None),
        ({"u.safetensors": {"g": TENSOR.half(), "counts": torch.tensor(COUNTS)}}, {}, COUNTS),
        ({"u.safetensors": {"g": TENSOR.bfloat16()}}, {}, None),
        ({"u.pt": TENSOR.bfloat16()}, {}, None),
        ({"u.pth": list(TENSOR)}, {}, None),
        ({"u.pt": UPDATES.tolist()}, {}, None),
        ({"u.pt": STATES}, {}, None),
        ({"u.pt": {"clients": STATES, "counts": COUNTS, "tags": ["a"], "lr": 0.1}}, {}, COUNTS),
        (FOLDER | LITTER, {}, None),
        (FOLDER | {"f/counts.npy": COUNTS}, {}, COUNTS),
        (FOLDER | {"f/counts.json": b"[5, 1, 2]"}, {}, COUNTS),
        (FOLDER | {"f/sizes.npz": {"n": COUNTS}}, {"counts": "sizes.npz"}, COUNTS),
        (per_client(".safetensors", STATES), {}, None),
        (per_client(".npz", [s | {"num_samples": 3} for s in STATES]), {}, [3, 3, 3]),
        (per_client(".pt", CHECKPOINTS), {"key": "model"}, COUNTS),
    ],
)
def test_every_form_gives_the_same_updates(tmp_path, files, options, counts):
    workload = FileWorkload(str(write(tmp_path / "résumé (1)", files)), **options)
    cohort = workload.draw(0)
    assert workload.size() == Size(cohort.clients, cohort.dimension) == Size(3, 4)
    assert (cohort.task, cohort.truth, cohort.rounds) == (None, None, None)
    np.testing.assert_array_equal(cohort.updates([2, 0, 1], round_index=9), UPDATES[[2, 0, 1]])
    np.testing.assert_equal(cohort.weights, counts)


def test_torchs_older_format_and_integer_buffers(tmp_path):
    torch.save(STATES, tmp_path / "u.pt", _use_new_zipfile_serialization=False)
    cohort = FileWorkload(tmp_path / "u.pt").draw(0)
    np.testing.assert_array_equal(cohort.updates(range(3)), UPDATES)
    assert cohort.integers.tolist() == [False, False, False, True]


@pytest.mark.parametrize("source", ["file", "array", "tensor"])
def test_several_rounds(tmp_path, source):
    rounds = np.stack([UPDATES, -UPDATES])
    cohort = {
        "file": FileWorkload(write(tmp_path, {"u.npy": rounds})),
        "array": ArrayWorkload(rounds),
        "tensor": ArrayWorkload(torch.tensor(rounds)),
    }[source].draw(0)
    assert (cohort.rounds, cohort.clients, cohort.dimension) == (2, 3, 4)
    np.testing.assert_array_equal(cohort.updates((1,), 1), -UPDATES[[1]])
    with pytest.raises(NotApplicable, match="cover 2 rounds"):
        cohort.updates([0], 2)
    with pytest.raises(NotApplicable, match="another model"):
        cohort.updates([0], models=[torch.nn.Identity()])


def test_updates_in_memory():
    workload = ArrayWorkload(STATES, COUNTS)
    workload.draw(0).updates(range(3))[:] = 0
    np.testing.assert_array_equal(workload.draw(1).updates(range(3), 5), UPDATES)
    assert workload.size() == Size(3, 4)
    assert workload.draw(0).weights.tolist() == COUNTS
    assert workload.fingerprint() == ArrayWorkload(list(STATES), tuple(COUNTS)).fingerprint()
    others = [(STATES, None), (UPDATES, COUNTS), (STATES[::-1], COUNTS)]
    assert workload.fingerprint() not in {ArrayWorkload(*other).fingerprint() for other in others}


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"u.npy": b""}, {}, "u.npy is empty"),
        ({"u.pkl": b"x"}, {}, "u.pkl is in no known format"),
        ({"u.npz": b"1, 2, 3"}, {}, "u.npz is cut off, damaged or not"),
        ({"u.pt": b"1, 2, 3"}, {}, "u.pt is .*damaged"),
        ({"u.npy": UPDATES[0]}, {}, r"u.npy is an array of shape \(4,\)"),
        ({"u.npy": UPDATES[:0]}, {}, "u.npy .* 0 clients"),
        ({"u.npy": UPDATES[:, :0]}, {}, "u.npy .* 0 entries"),
        ({"u.npy": UPDATES * 1j}, {}, "u.npy holds complex128"),
        ({"u.npy": UPDATES.astype(object)}, {}, "u.npy holds pickled objects"),
        ({"u.npz": {"g": {"w": 1}, "h": UPDATES}}, {}, "'g' in .*u.npz holds pickled objects"),
        ({"u.pt": torch.nn.Linear(2, 2)}, {}, "u.pt .* pickled objects"),
        ({"u.pt": []}, {}, "u.pt .* 0 clients"),
        ({"u.pt": STATES[0]}, {}, "u.pt looks like one model's state dict"),
        ({"u.npz": {"g": UPDATES, "h": UPDATES}}, {}, "u.npz has several.*'g', 'h'.*key="),
        ({"u.npz": {"a": UPDATES[0], "b": UPDATES[1]}}, {}, r"u.npz has no \(clients, d\)"),
        ({"u.npz": {"grads": UPDATES}}, {"key": "grad"}, "u.npz has no.*Did you mean 'grads'"),
        ({"u.npy": UPDATES}, {"key": "g"}, "u.npy .* without names"),
        ({"u.pt": [TENSOR[0], TENSOR[1, :2]]}, {}, "ragged: client 1 of .*u.pt"),
        ({"u.npy": UPDATES}, {"counts": [1, 2]}, "u.npy .* each of the 3 clients"),
        ({"u.npy": UPDATES}, {"counts": "n"}, "neither an array in .*u.npy nor a file"),
        ({"u.npy": UPDATES}, {"counts": 3}, "counts must be a list"),
        ({"u.npz": {"g": UPDATES, "counts": [1, -1, 1]}}, {}, "u.npz .* client 1 is -1"),
        ({"u.npz": {"g": UPDATES, "counts": COUNTS, "weights": COUNTS}}, {}, "several sets"),
        (LITTER, {}, "f holds no update files"),
        (FOLDER | {"f/Client_3.pkl": b"x"}, {}, "Client_3.pkl is in no known format"),
        (FOLDER | {"f/Client_1.pt": TENSOR[0]}, {}, "one client twice"),
        (FOLDER | {"f/more/a.npy": UPDATES[0]}, {}, "more is a folder"),
        (FOLDER | {"f/Client_2.npy": UPDATES}, {}, r"Client_2.npy is an array of shape \(3, 4\)"),
        (FOLDER | {"f/Client_2.npy": np.ones(5)}, {}, r"ragged: .*Client_2.npy has shape \(5,\)"),
        (per_client(".pt", [*STATES[:2], {}]), {}, "keys differ.*Client_10.pt does not"),
        (per_client(".pt", CHECKPOINTS), {}, "'model' in .*Client_1.pt is a dict.*key="),
    ],
)
def test_size_names_the_file_and_the_fault(tmp_path, files, options, message):
    with pytest.raises(InputError, match=message):
        FileWorkload(write(tmp_path, files), **options).size()


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="absent does not exist"):
        FileWorkload(tmp_path / "absent").size()


@pytest.mark.parametrize("name", ["u.npy", "u.npz", "u.safetensors", "u.pt"])
def test_size_notices_a_cut_off_file(tmp_path, name):
    path = write(tmp_path, {name: UPDATES if name == "u.npy" else {"g": TENSOR}})
    cut_off(path)
    with pytest.raises(InputError, match=f"{name} is cut off"):
        FileWorkload(path).size()


def test_arrays_appended_to_one_file_are_not_dropped(tmp_path):
    path = write(tmp_path, {"u.npy": UPDATES})
    path.write_bytes(2 * path.read_bytes())
    with pytest.raises(InputError, match="data after its array"):
        FileWorkload(path).size()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"u.npy": [[[0, 0]], [[0, np.nan]]]}, "Entry 1 of client 0 in round 1 of .*u.npy is NaN"),
        ({"u.npz": {"g": [[0], [np.inf]]}}, "Entry 0 of client 1 of .*u.npz is inf"),
        (FOLDER | {"f/Client_2.npy": [0, 0, np.nan, 0]}, "Entry 2 of .*Client_2.npy is NaN"),
    ],
)
def test_values_that_are_not_finite_are_located(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        FileWorkload(write(tmp_path, files)).draw(0)


def test_limits_are_checked_before_anything_is_loaded(tmp_path, monkeypatch):
    workload = FileWorkload(write(tmp_path, {"u.npz": {"g": UPDATES}}))
    monkeypatch.delattr(np.lib.format, "read_array")
    assert workload.size() == Size(3, 4)
    monkeypatch.setattr(psutil, "virtual_memory", functools.partial(SimpleNamespace, total=150))
    with pytest.raises(InputError, match=r"u\.npz needs about"):
        workload.draw(0)
    monkeypatch.setitem(LIMITS, "clients", 2)
    with pytest.raises(InputError, match=r"3 clients\. There must be from 1 to 2"):
        workload.draw(0)


def test_the_fingerprint_follows_updates_and_counts_but_not_litter(tmp_path):
    workload = FileWorkload(write(tmp_path, FOLDER | {"f/counts.npy": COUNTS}))
    seen = [workload.fingerprint()]
    for change in (LITTER, {"f/counts.npy": [1, 1, 2]}, {"f/Client_2.npy": UPDATES[0]}):
        write(tmp_path, change)
        seen.append(workload.fingerprint())
    assert seen[0] == seen[1]
    assert len(set(seen)) == 3
