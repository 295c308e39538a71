"""Updates as the users of Flower, NVFlare, PyTorch and NumPy save them."""

import argparse
import zipfile

import numpy as np
import pytest
import torch

from secagg_bench.base.errors import InputError
from secagg_bench.workloads.file import ArrayWorkload, FileWorkload
from tests.workloads.test_file import COUNTS, FOLDER, TENSOR, UPDATES, per_client, write

BASE = np.array([10.0, 20, 40, 80])


def layers(row):
    return [row[:3].reshape(1, 3), row[3:]]


def positional(items):
    return {f"arr_{index}": item for index, item in enumerate(items)}


def state(row, prefix=""):
    names = f"{prefix}fc.weight", f"{prefix}fc.bias"
    return dict(zip(names, map(torch.tensor, layers(row)), strict=True))


def each(suffix, save):
    return per_client(suffix, [save(row, n) for row, n in zip(UPDATES, COUNTS, strict=True)])


def checkpoint(row, n):
    return {
        "epoch": n,
        "model": state(row + BASE, "module."),
        "optimizer": {"state": {0: {"exp_avg": torch.ones(3)}}, "param_groups": [{"lr": 0.1}]},
        "loss": np.float64(1 / n),
        "args": argparse.Namespace(lr=0.1),
        "scheduler": None,
    }


def dxo(row, n):
    data = {name: tensor.numpy() for name, tensor in state(row).items()}
    return {"kind": "WEIGHT_DIFF", "data": data, "meta": {"NUM_STEPS_CURRENT_ROUND": n}}


SITES = {f"site-{n}": state(row) for n, row in zip((1, 2, 10), UPDATES, strict=True)}
PAIRS = [(layers(row), n) for row, n in zip(UPDATES, COUNTS, strict=True)]
WEIGHTS = each(".npz", lambda row, n: {"w": row + BASE}) | {"f/global_model.npz": {"w": BASE}}
QUANTISED = each(".npz", lambda row, n: {"q": row.astype("i1"), "scale": np.float32(0.1)})
NAMED_N = each(".npz", lambda row, n: {"update": row, "n": n})
RECALL = each(".pt", lambda row, n: state(row) | {"per_class_recall": torch.ones(3)})
ADAPTERS = {
    f"f/{site}/adapter_model.bin": state(row + BASE)
    for site, row in zip("abc", UPDATES, strict=True)
}
ADAPTERS["f/global/adapter_model.bin"] = state(BASE)
FLAT = {f"f/{site}.bin": state(row + BASE) for site, row in zip("abc", UPDATES, strict=True)}
FLAT["f/adapter_model.bin"] = state(BASE)
FROZEN = each(".pt", lambda row, n: state(row) | {"stem.weight": None})


@pytest.mark.parametrize(
    ("files", "options", "counts"),
    [
        (each(".npz", lambda row, n: positional(layers(row))), {}, None),
        (each(".pt", lambda row, n: layers(row)), {}, None),
        ({"u.pt": [layers(row) for row in TENSOR]}, {}, None),
        ({"u.pt": [layers(row.astype(">f4")) for row in UPDATES]}, {}, None),
        ({"u.pt": np.asfortranarray(UPDATES)}, {}, None),
        ({"u.pt": PAIRS}, {"key": "arr_0", "counts": "arr_1"}, COUNTS),
        ({"u.pt": dict(reversed(SITES.items())) | {"round": 3}}, {}, None),
        ({"u.pt": {"g": SITES, "counts": {"site-10": 2, "site-1": 5, "site-2": 1}}}, {}, COUNTS),
        ({"u.npz": dict(zip("abc", UPDATES, strict=True))}, {"key": "*"}, None),
        ({"u.npz": positional([UPDATES, COUNTS])}, {"counts": "arr_1"}, COUNTS),
        ({"u.npz": {"updates": UPDATES, "global": BASE, "losses": np.ones(3)}}, {}, None),
        ({"u.npz": {"g": UPDATES, "Num-Examples": np.c_[COUNTS]}}, {}, COUNTS),
        ({"u.npz": {"g": UPDATES + BASE, "start": BASE}}, {"base": "start"}, None),
        (each(".npz", lambda row, n: {"update": row, "loss": 1 / n, "epoch": n}), {}, None),
        (each(".npz", lambda row, n: {"w": row, "val_acc": [0.5], "losses": BASE}), {}, None),
        (each(".npz", lambda row, n: {"w": row, "name": "a", "client_id": n}), {}, None),
        (each(".npz", lambda row, n: {"w": row[:3], "b": row[3]}), {}, None),
        (each(".npz", lambda row, n: {"update": row, "num-examples": n}), {}, COUNTS),
        (each(".npz", lambda row, n: {"update": row, "global": BASE}), {"tensors": "upd*"}, None),
        (
            each(".safetensors", lambda r, n: {"w": torch.tensor(r), "loss": torch.ones(1)}),
            {},
            None,
        ),
        (each(".pt", lambda r, n: state(r) | {"metrics": {"num-examples": n, "f": 1}}), {}, COUNTS),
        (each(".pt", lambda row, n: state(row, "module." * (n % 2))), {}, None),
        (each(".pt", dxo), {"key": "data"}, COUNTS),
        ({"u.npz": {"updates": UPDATES, "site1": BASE}}, {}, None),
        ({f"f/R{n}.npy": row for n, row in enumerate(UPDATES)}, {}, None),
        (NAMED_N, {"counts": "n"}, COUNTS),
        (NAMED_N, {"counts": "equal"}, None),
        (QUANTISED, {"tensors": "q"}, None),
        (FROZEN, {"tensors": ["-stem.*"]}, None),
        (FROZEN, {"tensors": ["*.bias", "*.weight", "-stem.weight"]}, None),
        (WEIGHTS, {"base": "global_model.npz"}, None),
        (RECALL, {"tensors": "-per_class_recall"}, None),
        (FLAT, {"base": "adapter_model.bin"}, None),
        (ADAPTERS, {"base": "global/adapter_model.bin", "pattern": "*/adapter_model.bin"}, None),
        (WEIGHTS | {"b.npy": BASE}, {"base": "../b.npy", "pattern": "Client*"}, None),
        (
            each(".pth.tar", checkpoint) | {"f/FL_global_model.pt": {"model": state(BASE)}},
            {"key": "model", "base": "FL_global_model.pt"},
            None,
        ),
        (
            {f"f/{site}/local.bin": update for site, update in SITES.items()}
            | {"f/server/local.bin": b"x", "f/counts.csv": b"site-10,2\nsite-2,1\nsite-1,5"},
            {"pattern": "site-*/local.bin"},
            COUNTS,
        ),
    ],
)
def test_every_form_gives_the_same_updates(tmp_path, files, options, counts):
    options = dict(options)
    workload = FileWorkload(write(tmp_path / "[1]", files) / options.pop("pattern", ""), **options)
    cohort = workload.draw(0)
    np.testing.assert_array_equal(cohort.updates(range(cohort.clients)), UPDATES)
    assert cohort.integers is None
    np.testing.assert_equal(cohort.weights, counts)
    np.testing.assert_equal(workload.size().weights, counts)
    assert workload.reading()[0].startswith("Clients: 3, from ")


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"u.npz": positional([UPDATES, np.ones(3)])}, {}, "which is one client"),
        ({"u.npz": {"W": UPDATES, "b": np.ones(4)}}, {}, "which is one client"),
        ({"u.npz": {"coef_": UPDATES}}, {}, "which is one client"),
        ({"u.pt": layers(TENSOR[0])}, {}, "layers are not several clients"),
        ({"u.pt": checkpoint(UPDATES[0], 1)}, {}, "If this is one client"),
        ({"u.pt": [list(TENSOR)] * 2}, {}, "or one round's clients"),
        ({"u.pt": [list(SITES.values())] * 2}, {}, "'arr_0' in client 0 .* is a dict"),
        ({"u.pt": PAIRS}, {}, "key="),
        ({"u.npz": {"g": UPDATES, "sizes": COUNTS}}, {}, "counts=sizes .* counts=equal"),
        ({"u.npz": {"q": UPDATES.astype("i1"), "scales": [1, 2, 4]}}, {}, "quantised.*key=q"),
        ({"u.npy": UPDATES}, {"tensors": "fc.*"}, "no named tensors"),
        ({"u.npy": UPDATES, "b.npy": BASE[:3]}, {"base": "b.npy"}, r"b.npy has shape \(3,\)"),
        ({"u.npy": UPDATES}, {"base": "b.npy"}, "base=b.npy is neither"),
        (NAMED_N, {}, "counts=n if it does"),
        (QUANTISED, {}, "integers in 'q'.*tensors="),
        (QUANTISED, {"tensors": "*"}, "integers in 'q'"),
        (each(".npz", lambda r, n: {"indices": np.arange(4), "values": r}), {}, "sparse"),
        (each(".npz", lambda row, n: positional([*layers(row), n])), {}, "counts=arr_2"),
        (each(".npz", lambda row, n: {"w": row, "kappa": 0.5}), {}, "tensors=-kappa"),
        (each(".npz", lambda row, n: {"update": row, "global": BASE}), {}, "tensors=update"),
        (each(".npz", lambda row, n: {"w": row, "size": [float(n)]}), {}, "counts=size"),
        (each(".npz", lambda row, n: {"sign": row > 5, "scale": [0.5]}), {}, "integers in 'sign'"),
        (each(".npz", lambda r, n: {"q": r.astype("i2"), "norm": 0.5}), {}, "integers in 'q'"),
        (each(".npz", lambda row, n: {"w": row, "round": n}), {}, "'round' differs"),
        (FOLDER | {"f/w0.npy": BASE}, {}, "workload.base=w0.npy"),
        ({f"f/global_{n}.npy": BASE for n in (1, 2, 3)}, {}, "not named like a client"),
        (FROZEN, {}, "'stem.weight' in .*Client_1.pt is None.*tensors=-stem.weight"),
        (FROZEN, {"tensors": "head.*"}, "'head.*' matches nothing"),
        (WEIGHTS, {}, "workload.base=global_model.npz"),
        (WEIGHTS, {"pattern": "*.npz"}, "workload.base=global_model.npz"),
        (FLAT, {}, "workload.base=adapter_model.bin"),
        (ADAPTERS, {"pattern": "*/*.bin"}, "workload.base=global/adapter_model.bin"),
        (RECALL, {}, "not named like a parameter.*workload.tensors=-per_class_recall"),
        (each(".pt", lambda r, n: state(r) | {"eval.iou": TENSOR}), {}, "tensors=-eval.iou"),
        (FOLDER, {"round": 2}, "no folder like round_0001"),
        (WEIGHTS, {"base": "global_model.npz", "changes": True}, "Leave one out"),
        (WEIGHTS | {"f/global_model.npz": state(BASE)}, {"base": "global_model.npz"}, "has 'w'"),
        ({f"f/round{r}_c{c}.npy": BASE for r in (1, 2) for c in (1, 2)}, {}, "one client twice"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_option(tmp_path, files, options, message):
    options = dict(options)
    path = write(tmp_path, files) / options.pop("pattern", "")
    with pytest.raises(InputError, match=message):
        FileWorkload(path, **options).size()


def test_a_real_model_is_read_alike_as_a_state_dict_and_as_layers(tmp_path):
    model = torch.nn.Sequential(torch.nn.Conv2d(1, 2, 3), torch.nn.BatchNorm2d(2))
    model.append(torch.nn.Conv2d(2, 2, 1)).append(torch.nn.BatchNorm2d(2))
    arrays = [tensor.numpy() for tensor in model.state_dict().values()]
    expected = np.concatenate([array.ravel() for array in arrays])
    numbered = {str(at): tensor for at, tensor in enumerate(model.state_dict().values())}
    forms = {".pt": model.state_dict(), ".npz": positional(arrays), ".safetensors": numbered}
    for suffix, saved in forms.items():
        path = write(tmp_path / suffix, per_client(suffix, [saved] * 3))
        cohort = FileWorkload(path, changes=True).draw(0)
        np.testing.assert_array_equal(cohort.updates([2])[0], expected)
        assert np.flatnonzero(cohort.integers).tolist() == [28, 43]
        assert [size for _, size in cohort.tensors] == [array.size for array in arrays]


def test_each_round_may_have_its_own_base(tmp_path):
    bases = np.stack([BASE, -BASE])
    path = write(tmp_path, {"u.npy": UPDATES + bases[:, None], "b.npy": bases})
    workload = FileWorkload(path, base="b.npy")
    np.testing.assert_array_equal(workload.draw(0).recorded, [UPDATES, UPDATES])
    assert workload.size().rounds == ArrayWorkload(np.ones((2, 3, 4))).size().rounds == 2
    assert "Rounds: 2." in workload.reading()
    before = workload.fingerprint()
    write(tmp_path, {"b.npy": BASE})
    assert workload.fingerprint() != before


def test_the_reading_says_what_was_taken_for_what(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    extra = {"bn.num_batches_tracked": torch.tensor(7), "loss": 0.5}
    files = each(".pt", lambda row, n: state(row) | extra | {"num_examples": n})
    write(tmp_path, files | {"f/global.pt": state(BASE) | extra, "f/notes.txt": b"x"})
    assert FileWorkload("f", base="global.pt").reading() == [
        "Clients: 3, from 'Client_1.pt', 'Client_2.pt', 'Client_10.pt' in f.",
        "Entries: 5 per update, from 'fc.weight', 'fc.bias', 'bn.num_batches_tracked'.",
        "Sample counts: 5, 1, 2, from 'num_examples'.",
        "Rounds: 1, which stands for each.",
        "The values are taken as weights, and 'global.pt' is subtracted.",
        "Left out: 'notes.txt', 'loss'.",
        "Integer buffers are sent as zeros and not scored: 'bn.num_batches_tracked'.",
    ]
    write(tmp_path, {"u.npz": {"g": UPDATES, "ids": [7, 8, 9]}})
    assert FileWorkload("u.npz").reading() == [
        "Clients: 3, from the rows of 'g' in u.npz.",
        "Entries: 4 per update.",
        "Sample counts: none, so the clients weigh the same.",
        "Rounds: 1, which stands for each.",
        "The values are taken as changes.",
        "Left out: 'ids'.",
    ]


def test_shared_weights_count_once(tmp_path):
    model = torch.nn.Sequential(*(torch.nn.Linear(3, 3) for _ in range(4)))
    model[1].weight, model[1].bias = model[0].weight, model[0].bias
    clients, expected = [], []
    for seed in range(3):
        with torch.no_grad():
            for one in model.parameters():
                one.normal_(generator=torch.Generator().manual_seed(seed))
            model[2].weight.zero_(), model[3].weight.zero_()  # equal by chance, like the biases
        clients.append({name: one.clone() for name, one in model.state_dict().items()})
        expected.append(torch.nn.utils.parameters_to_vector(model.parameters()).detach())
    path = write(tmp_path, per_client(".pt", clients))
    for workload in FileWorkload(path), ArrayWorkload(clients):
        np.testing.assert_array_equal(workload.draw(0).recorded[0], torch.stack(expected))
        assert workload.size().dimension == 36
        assert workload.reading()[-1].endswith("left out: '1.weight', '1.bias'.")
    assert FileWorkload(path, tensors="*").size().dimension == 48
    clients[2]["1.weight"] += 1
    assert ArrayWorkload(clients).size().dimension == 48


def test_weights_do_not_pass_for_changes_nor_changes_for_weights(tmp_path):
    steps = {"bn.num_batches_tracked": torch.tensor(9000)}
    start = {"start.pt": state(100 * BASE) | steps}
    weights = write(tmp_path / "w", each(".pt", lambda r, n: state(r + 100 * BASE) | steps) | start)
    changes = write(tmp_path / "c", each(".pt", lambda row, n: state(row) | steps) | start)
    for alike in weights, write(tmp_path, {"u.npy": UPDATES + 100 * BASE}):
        with pytest.raises(InputError, match=r"workload\.base .* workload\.changes=true"):
            FileWorkload(alike).reading()
        assert FileWorkload(alike, changes=True).draw(0).recorded[0, 0, 3] == 8003
    with pytest.raises(InputError, match="as changes are"):
        FileWorkload(changes, base="../start.pt").reading()
    for workload in FileWorkload(weights, base="../start.pt"), FileWorkload(changes):
        np.testing.assert_array_equal(workload.draw(0).recorded[0, :, :4], UPDATES)


def test_a_recording_is_read_round_by_round(tmp_path):
    for number in 1, 2:
        start = number * BASE
        files = {
            f"client_{node}.safetensors": state(start + number * row)
            for node, row in zip((7, 31, 200), UPDATES, strict=True)
        }
        files["global.safetensors"] = state(start)
        files["counts.csv"] = b"client,count\nclient_200,2\nclient_7,5\nclient_31,1\n"
        write(tmp_path / f"round_{number:04}", files)
    write(
        tmp_path, {"round_0003/global.safetensors": state(BASE), "final.safetensors": state(BASE)}
    )
    rounds = FileWorkload(tmp_path), FileWorkload(tmp_path, round=2)
    for workload, number in zip(
        (*rounds, FileWorkload(tmp_path / "round_0002")), (1, 2, 2), strict=True
    ):
        cohort = workload.draw(0)
        np.testing.assert_array_equal(cohort.recorded[0], number * UPDATES[:, [3, 0, 1, 2]])
        assert cohort.weights.tolist() == COUNTS
        assert workload.has_extremes
    assert rounds[0].fingerprint() != rounds[1].fingerprint()
    for number, message in (3, r"with SecAgg\+ off"), (4, "rounds 1, 2, 3. Change workload.round"):
        with pytest.raises(InputError, match=message):
            FileWorkload(tmp_path, round=number).size()


@pytest.mark.filterwarnings("ignore")
def test_torchs_quantised_tensors_are_decoded(tmp_path):
    rows = [{"w": torch.quantize_per_tensor(row.float(), 0.5, 3, torch.qint8)} for row in TENSOR]
    cohort = FileWorkload(write(tmp_path, {"u.pt": rows})).draw(0)
    np.testing.assert_array_equal(cohort.recorded[0], UPDATES)


def test_a_flipped_bit_is_refused_and_a_compressed_archive_is_read(tmp_path):
    path = write(tmp_path, {"u.pt": TENSOR})
    packed = tmp_path / "packed.pt"
    with zipfile.ZipFile(path) as plain, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as out:
        for name in plain.namelist():
            out.writestr(name, plain.read(name))
    np.testing.assert_array_equal(FileWorkload(packed).draw(0).recorded[0], UPDATES)
    raw = bytearray(path.read_bytes())
    raw[raw.index(UPDATES.tobytes()) + 9] ^= 2
    path.write_bytes(raw)
    with pytest.raises(InputError, match="checksum"):
        FileWorkload(path).size()


def test_pickled_object_arrays_are_not_rebuilt(tmp_path):
    path = write(tmp_path, {"u.pt": UPDATES.astype(object)})
    with pytest.raises(InputError, match="Only real numbers"):
        FileWorkload(path).size()


def test_layers_in_memory():
    cohort = ArrayWorkload([layers(row) for row in UPDATES]).draw(0)
    np.testing.assert_array_equal(cohort.recorded[0], UPDATES)
    assert cohort.tensors == (("0", 3), ("1", 1))


@pytest.mark.parametrize(
    ("update", "message"),
    [
        ({"w": BASE, "loss": 0.5}, "'loss' of client 0 is no part"),
        ({"w": BASE, "num-examples": 5}, "pass sample counts as weights"),
        ({"q": BASE.astype("i1"), "scale": 0.5}, "quantised"),
        (state(BASE) | {"recall": BASE}, "'recall' of client 0 is not named like a parameter"),
        (list(UPDATES), "or rounds' clients"),
    ],
)
def test_what_is_no_update_is_refused_in_memory(update, message):
    with pytest.raises(InputError, match=message):
        ArrayWorkload([update] * 3).size()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("counts.csv", "5,\n1,\n2,\n"),
        ("counts.csv", "5\n  \n1\n\n2\n"),
        ("counts.csv", "5, 1, 2"),
        ("counts.txt", "5 1  2\n"),
        ("counts.txt", "# samples\n5.000e+00\n1.000e+00\n2.000e+00\n"),
        ("counts.csv", "n\r5\r1\r2"),
        ("counts.csv", '"","site","n"\n"1","s2",1\n"2","s1",5\n"3","s10",2\n,,\n'),
        ("counts.csv", ",0\n0,5\n1,1\n2,2\n"),
        ("counts.csv", "client,loss,num_examples\n10,0.3,2\n1,0.5,5\n2,0.1,1\n"),
        ("counts.tsv", "client_2\t1\nclient_10\t2\nclient_1\t5\n"),
        ("counts.csv", "Client_2,Client_10,Client_1\n1,2,5\n"),
        ("counts.json", '{"Client_10.npy": 2, "Client_1.npy": 5, "Client_2.npy": 1}'),
        ("num-examples.json", '{"counts": [5, 1, 2]}'),
    ],
)
def test_every_table_gives_the_same_counts(tmp_path, name, text):
    path = write(tmp_path, FOLDER | {f"f/{name}": text.encode("utf-8-sig")})
    assert FileWorkload(path).size().weights.tolist() == COUNTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,200\n2,300\n10,100", "'1,200' may be one number"),
        ("1,200\n300\n100", "'1,200'"),
        ("1.200\n3.000\n1.500", "decimals or thousands"),
        ("site;n\nc1;5\nc2;1\nc10;2", "workload.counts="),
        ("Round 3\nsite,n\nc1,5\nc2,1\nc10,2", "no title, or set workload.counts="),
        ("1.200\n300\n100", "decimals or thousands"),
        ("5\nmany\n2", "'many' is not a plain number"),
        ("a,5\nb,1\nc,2", "names 'a', 'b', 'c', and the clients are 'Client_1.npy'"),
        ("client,loss\n1,5\n2,1\n10,2", "which column"),
        ("N/A\n5\n1\n2", "'N/A' is not"),
        ('"1,200"\n1\n2\n1203', "'1,200' is not"),
        ("client,counts\nc1,many\nc2,1\nc10,2", "'many' is not"),
        ("counts\n", "no numbers"),
    ],
)
def test_unclear_counts_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        FileWorkload(write(tmp_path, FOLDER | {"f/counts.csv": text.encode()})).size()
