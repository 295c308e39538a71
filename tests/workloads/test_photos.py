import tarfile

import numpy as np
import pytest
from PIL import Image

from secagg_bench.base.errors import InputError
from secagg_bench.base.options import configure, settings_of
from secagg_bench.workloads.images import ImageWorkload
from secagg_bench.workloads.images.folder import read_photos

RAMP = np.add.outer(6 * np.arange(24), 3 * np.arange(36)).astype(np.uint8)
GREY = Image.fromarray(RAMP)


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return GREY.rotate(90, expand=True), {"exif": exif, "quality": 95}


def masked():
    image = Image.merge("LA", [Image.new("L", GREY.size), Image.fromarray(255 - RAMP)])
    return image, {}


@pytest.mark.parametrize(
    ("name", "image", "options"),
    [
        ("a.png", GREY.convert("P"), {}),
        ("a.png", Image.fromarray(257 * RAMP.astype(np.uint16)), {}),
        ("a.png", *masked()),
        ("a.tif", Image.fromarray(RAMP.astype(np.float32) / 255), {}),
        ("a.JPG", GREY.convert("CMYK"), {"quality": 95}),
        ("a.jpeg", *turned()),
        ("a.jpg", GREY.resize((360, 240)), {"quality": 95}),
        ("a.jpg", GREY.convert("RGB"), {"format": "WEBP", "lossless": True}),
    ],
    ids=["palette", "deep", "transparent", "float", "cmyk", "turned", "large", "misnamed"],
)
def test_every_form_gives_the_central_square(tmp_path, name, image, options):
    image.save(tmp_path / name, **options)
    pixels = read_photos((tmp_path / name,), 24)
    np.testing.assert_allclose(pixels[0], np.tile(RAMP[:, 6:30], (3, 1, 1)), atol=4)


def fill(root, *folders):
    """The red of each photo says which folder it is in."""
    for number, folder in enumerate(folders):
        (root / folder).mkdir(parents=True)
        for green in range(12):
            Image.new("RGB", (5 + green, 9), (number, green, 0)).save(
                root / folder / f"{green}.png"
            )


def test_splits_are_pooled_and_litter_is_skipped(tmp_path):
    fill(tmp_path, "train/cat", "train/dog", "val/cat", "val/dog", "__MACOSX/val/cat")
    for name in ("val/cat/._0.png", "val/cat/Thumbs.db", "val/cat/a.xmp"):
        (tmp_path / name).write_bytes(b"x")
    workload = configure(ImageWorkload, {"dataset": "folder", "path": tmp_path, "size": 6}, "")
    data = workload.load()
    assert data.inputs.shape == (48, 3, 6, 6)
    np.testing.assert_array_equal(data.labels, data.inputs[:, 0, 0, 0] % 2)
    assert "photo: 1 .xmp." in workload.reading()[1]
    assert settings_of(workload)["size"] == 6
    before = workload.fingerprint()
    (tmp_path / "val/dog/0.png").write_bytes(b"cut")
    assert workload.fingerprint() != before
    with pytest.raises(InputError, match=r"dog/0\.png is cut off"):
        workload.size()


def test_clients_can_have_folders_of_their_own(tmp_path):
    fill(tmp_path, "north/cat", "north/dog", "south/cat", "south/dog")
    options = {"dataset": "folder", "path": tmp_path, "side": 4, "clients": 2, "samples": 50}
    with pytest.raises(InputError, match="client_folders=true"):
        ImageWorkload(**options).size()
    private = ImageWorkload(client_folders=True, **options).draw(0).truth.private
    held = sorted(sorted(set(np.rint(255 * one.pixels[:, 0, 0, 0]))) for one in private)
    assert held == [[0, 1], [2, 3]]
    GREY.save(tmp_path / "north/loose.png")
    with pytest.raises(InputError, match=r"loose\.png is in no class"):
        ImageWorkload(client_folders=True, **options).size()


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (("train/cat", "train/dog", "test"), r"test/0\.png is in no class"),
        (("seg_train/cat", "seg_train/dog", "seg_test"), r"seg_test/0\.png is in no class"),
        (("train", "val"), "is in no class"),
        (("train/cat", "train/dog", "unlabelled"), "'train' beside 'unlabelled'"),
    ],
)
def test_a_split_is_never_a_class(tmp_path, folders, message):
    fill(tmp_path, *folders)
    with pytest.raises(InputError, match=message):
        ImageWorkload(dataset="folder", path=tmp_path).load()


def test_a_moved_photo_changes_the_fingerprint(tmp_path):
    fill(tmp_path, "plane", "train")
    workload = ImageWorkload(dataset="folder", path=tmp_path, side=4)
    before = workload.fingerprint()
    (tmp_path / "plane/9.png").rename(tmp_path / "train/0 .png")  # The order stays the same.
    assert workload.fingerprint() != before
    assert np.bincount(workload.load().labels).tolist() == [11, 13]
    (tmp_path / "plane/new.HEIC").write_bytes(b"x")
    with pytest.raises(InputError, match=r"1 \.heic photos"):
        workload.load()


@pytest.mark.parametrize(("bits", "suffix"), [(10, "png"), (12, "png"), (14, "tif")])
def test_deep_photos_that_leave_their_depth_open_need_it(tmp_path, bits, suffix):
    pixels = np.random.default_rng(0).integers(256, size=(20, 4, 4))
    for at, photo in enumerate(np.rint(pixels * (2**bits - 1) / 255).astype(np.uint16)):
        (folder := tmp_path / str(at // 10)).mkdir(exist_ok=True)
        Image.fromarray(photo).save(folder / f"{at:02}.{suffix}")
    options = {"dataset": "folder", "path": tmp_path, "side": 4}
    for wrong in None, bits - 1:
        with pytest.raises(InputError, match=r"Set workload\.bits"):
            ImageWorkload(bits=wrong, **options).load()
    np.testing.assert_array_equal(ImageWorkload(bits=bits, **options).load().inputs[:, 1], pixels)


def test_cifar10_is_read_packed_or_not(tmp_path):
    records = np.random.default_rng(0).integers(256, size=(60, 3073), dtype=np.uint8)
    records[:, 0] %= 2
    (folder := tmp_path / "cifar-10-batches-bin").mkdir()
    (folder / "data_batch_1.bin").write_bytes(records[:40].tobytes())
    (folder / "test_batch.bin").write_bytes(records[40:].tobytes())
    with tarfile.open(archive := tmp_path / "copy.tar.gz", "w:gz") as packed:
        packed.add(folder, folder.name)
    for path in (tmp_path, folder, archive):
        data = ImageWorkload(dataset="cifar10", path=path).load()
        np.testing.assert_array_equal(data.labels, records[:, 0])
        assert data.inputs[50, 2, 3, 4] == records[50, 1 + 2 * 1024 + 3 * 32 + 4]
    small = ImageWorkload(dataset="cifar10", path=archive, side=1).load().inputs
    np.testing.assert_allclose(small[..., 0, 0], data.inputs.mean(axis=(2, 3)), atol=3)
    (folder / "test_batch.bin").write_bytes(records.tobytes()[:-1])
    with pytest.raises(InputError, match=r"test_batch\.bin is cut off"):
        ImageWorkload(dataset="cifar10", path=folder).load()
    (tmp_path / "pickled").mkdir()
    with pytest.raises(InputError, match="never read"):
        ImageWorkload(dataset="cifar10", path=tmp_path / "pickled").load()
