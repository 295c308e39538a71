"""The cache of costly set-up."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from secagg_bench.base.atomic import replacing
from secagg_bench.base.cache import UNREADABLE, on_disk, read_arrays, write_arrays


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SECAGG_BENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def doubler(hook=lambda: None):
    calls = []

    @on_disk
    def double(values):
        calls.append(values)
        hook()
        return {"twice": 2 * values}

    return lambda values: list(double(np.array(values))["twice"]), calls


def test_an_entry_is_built_once_for_each_content():
    double, calls = doubler()
    assert [double([1, 2]), double([1, 2]), double([1, 3])] == [[2, 4], [2, 4], [2, 6]]
    assert len(calls) == 2


@pytest.mark.parametrize("length", [0, 100, -1])
def test_a_cut_off_entry_is_rebuilt(cache, length):
    double, calls = doubler()
    double([1])
    (entry,) = cache.glob("*.npz")
    entry.write_bytes(entry.read_bytes()[:length])
    assert double([1]) == double([1]) == [2]
    assert len(calls) == 2


@pytest.mark.parametrize("compress", [False, True])
def test_no_damaged_byte_is_read_as_other_data(tmp_path, compress):
    path, arrays = tmp_path / "a.npz", {"a": [1, 2, 3], "b": [4]}
    write_arrays(path, arrays, compress)
    whole, harmless = path.read_bytes(), 0
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        with contextlib.suppress(*UNREADABLE):
            assert {name: list(one) for name, one in read_arrays(path).items()} == arrays
            harmless += 1
    assert 0 < harmless < len(whole) / 2


def test_of_two_runs_that_need_an_entry_at_once_one_builds_it(cache):
    double, calls = doubler(lambda: time.sleep(0.1))
    values = list(range(1000))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(double, [values, values])
    assert first == second == double(values)
    assert len(calls) == 1
    assert len(list(cache.glob("*.npz"))) == 1


def test_a_cache_that_cannot_be_written_costs_only_time(cache):
    cache.write_text("a file, not a folder")
    assert doubler()[0]([1]) == [2]


def test_a_write_that_stops_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_bytes(b"old")
    with contextlib.suppress(KeyboardInterrupt), replacing(tmp_path / "file") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_only_its_owner_can_read_the_cache(cache):
    doubler()[0]([1])
    assert [path.stat().st_mode & 0o777 for path in (cache, *cache.glob("*.npz"))] == [0o700, 0o600]


def test_entries_that_others_could_read_are_closed_and_foreign_files_left_alone(cache):
    cache.mkdir()
    old, foreign = cache / f"photos-{'ab' * 20}.npz", cache / "my-data.npz"
    for path in (old, foreign):
        path.touch()
        path.chmod(0o644)
    doubler()[0]([1])
    assert [path.stat().st_mode & 0o777 for path in (old, foreign)] == [0o600, 0o644]
