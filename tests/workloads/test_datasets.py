import functools
import hashlib
import http.server
import threading

import numpy as np
import pytest

from secagg_bench.base.errors import InputError
from secagg_bench.workloads.images import ImageWorkload
from secagg_bench.workloads.images.datasets import DOWNLOADS, IDX_FILES, Download, load_dataset
from tests.workloads.helpers import cut_off, random_images, write_idx, write_idx_folder

GREY, LABELS = random_images()
COLOUR, _ = random_images(shape=(3, 6, 5))


def assert_holds(data, pixels):
    images = data.take(np.arange(len(data.labels)))
    np.testing.assert_allclose(images.pixels, pixels.reshape(100, -1, 6, 5) / 255, rtol=1e-6)
    np.testing.assert_array_equal(images.labels, LABELS)


@pytest.mark.parametrize("suffixes", [[""], [".gz"], ["", ".gz"]])
def test_idx_files(tmp_path, suffixes):
    for suffix in suffixes:
        folder = write_idx_folder(tmp_path / "données (2)", GREY, LABELS, suffix)
    (folder / "._train-images-idx3-ubyte").write_bytes(b"litter")
    (folder / "train-images.idx3-ubyte").mkdir()  # as some archives unpack
    assert_holds(load_dataset("idx", folder), GREY)


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        ("", cut_off, "train-labels-idx1-ubyte is cut off"),
        (".gz", cut_off, "train-labels-idx1-ubyte.gz is cut off"),
        ("", lambda file: file.write_bytes(b""), "does not begin like an IDX file"),
        ("", lambda file: file.write_bytes(b"\0\0\x08\x02" + b"\xff" * 8), "GB of memory"),
        ("", lambda file: file.unlink(), "no file of labels"),
        ("", lambda file: write_idx(file, LABELS[:5]), r"80 images and labels of shape \(5,\)"),
        ("", lambda file: file.with_name(f"other-{file.name}").touch(), "several data sets"),
    ],
)
def test_faulty_idx_files_are_explained(tmp_path, suffix, damage, message):
    write_idx_folder(tmp_path, GREY, LABELS, suffix)
    damage(tmp_path / f"train-labels-idx1-ubyte{suffix}")
    with pytest.raises(InputError, match=message):
        ImageWorkload(dataset="idx", path=tmp_path).size()


def test_a_missing_or_empty_idx_folder_is_explained(tmp_path):
    with pytest.raises(InputError, match="holds no IDX files"):
        load_dataset("idx", tmp_path)
    with pytest.raises(InputError, match="absent does not exist"):
        load_dataset("idx", tmp_path / "absent")


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        ({"images": GREY, "labels": LABELS}, GREY),
        ({"X": GREY[..., None] / 255, "y": LABELS[:, None] + 1.0}, GREY),
        ({"arr_0": GREY.astype(">f4"), "arr_1": np.array(["cat", "dog"])[LABELS]}, GREY),
        ({"data": COLOUR, "targets": LABELS}, COLOUR),
        ({"x": COLOUR.transpose(0, 2, 3, 1).astype(int), "y": LABELS}, COLOUR),
        ({"x": (GREY > 99).astype(np.uint8), "y": LABELS}, 255 * (GREY > 99)),
        (
            {
                "x_train": GREY[:70],
                "y_train": LABELS[:70],
                "x_test": GREY[70:],
                "y_test": LABELS[70:],
            },
            GREY,
        ),
    ],
)
def test_npz_images(tmp_path, arrays, expected):
    np.savez(tmp_path / "images.npz", **arrays)
    assert_holds(load_dataset("npz", tmp_path / "images.npz"), expected)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"pictures": GREY, "y": LABELS}, r"no pair.*\['pictures', 'y'\]"),
        ({"x": GREY, "data": GREY, "y": LABELS}, "several candidates"),
        ({"x": GREY / 128 - 1, "y": LABELS}, "run from -1"),
        ({"x": GREY / 100, "y": LABELS}, "run from 0 to 2.55"),
        ({"x": GREY * np.nan, "y": LABELS}, "run from nan"),
        ({"x": GREY.reshape(100, -1), "y": LABELS}, "cannot tell"),
        ({"x": COLOUR[..., :3], "y": LABELS}, "cannot tell"),
        ({"x": GREY, "y": np.eye(2)[LABELS]}, "one class per image"),
        ({"x": GREY, "y": LABELS / 3}, "not whole numbers"),
        ({"x": GREY, "y": LABELS.astype(object)}, "pickled objects"),
        ({"x": GREY, "y": 0 * LABELS}, "two classes"),
        ({"x": GREY[:3], "y": LABELS[:3]}, "too little"),
        ({"x": GREY[:0], "y": LABELS[:0]}, "no pixels"),
    ],
)
def test_faulty_npz_images_are_explained(tmp_path, arrays, message):
    np.savez(tmp_path / "images.npz", **arrays)
    with pytest.raises(InputError, match=message) as raised:
        load_dataset("npz", tmp_path / "images.npz")
    assert "images.npz" in str(raised.value)


def test_a_changed_file_is_read_again(tmp_path):
    workload = ImageWorkload(dataset="npz", path=tmp_path / "x.npz", clients=2, model="conv_pooled")
    seen = []
    for pixels in (COLOUR, 255 - COLOUR):
        np.savez(workload.path, x=pixels, y=LABELS)
        seen.append((workload.fingerprint(), workload.draw(0).updates([0])))
    assert seen[0][0] != seen[1][0]
    assert not np.allclose(seen[0][1], seen[1][1])


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server that stands in for the source of `fashion_mnist`."""
    served = write_idx_folder(tmp_path / "served", GREY, LABELS, ".gz")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    sums = tuple(hashlib.md5((served / name).read_bytes()).hexdigest() for name in IDX_FILES)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        url = f"http://127.0.0.1:{running.server_port}/"
        monkeypatch.setitem(DOWNLOADS, "fashion_mnist", Download(url, sums))
        monkeypatch.setenv("SECAGG_BENCH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def test_a_download_is_kept_in_the_cache(server, tmp_path):
    assert_holds(load_dataset("fashion_mnist", None), GREY)
    assert {file.name for file in (tmp_path / "cache/fashion_mnist").iterdir()} == set(IDX_FILES)


def test_a_download_with_a_wrong_checksum_is_not_kept(server, tmp_path):
    cut_off(tmp_path / "served" / IDX_FILES[0])
    with pytest.raises(InputError, match="wrong checksum"):
        load_dataset("fashion_mnist", None)
    assert not list((tmp_path / "cache/fashion_mnist").iterdir())


def test_without_a_network_the_message_says_which_files_to_put_where(server, tmp_path):
    server.shutdown()
    server.server_close()
    folder = tmp_path / "cache/fashion_mnist"
    with pytest.raises(InputError) as raised:
        load_dataset("fashion_mnist", None)
    assert all(part in str(raised.value) for part in (*IDX_FILES, str(folder)))
    for name in IDX_FILES:
        (tmp_path / "served" / name).rename(folder / name)
    assert_holds(load_dataset("fashion_mnist", None), GREY)
