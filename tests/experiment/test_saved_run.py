import copy
import weakref

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torch.utils.data import DataLoader, Subset, TensorDataset

import secagg_bench as sb
from secagg_bench.cli import main
from secagg_bench.workloads.checkpoints import Checkpoints, vector_of
from secagg_bench.workloads.models import seeded
from secagg_bench.workloads.own_dataset import NO_PIXELS, TorchWorkload
from secagg_bench.workloads.saved import as_trained
from tests.experiment.helpers import skip_figures

with seeded(0):
    INPUTS, LABELS = torch.randn(1000, 30), torch.arange(1000) % 2
ALL = TensorDataset(INPUTS, LABELS)
MEMBERS, OTHERS = Subset(ALL, range(80)), Subset(ALL, range(200, 1000))


def network(outputs=2):
    with seeded(0):
        return nn.Sequential(
            nn.Linear(30, 40), nn.BatchNorm1d(40), nn.ReLU(), nn.Linear(40, outputs)
        )


def train(model, dataset):
    optimiser = torch.optim.Adam(model.parameters())
    for inputs, targets in DataLoader(dataset, 10):
        loss = nn.functional.mse_loss if targets.ndim > 1 else nn.functional.cross_entropy
        optimiser.zero_grad()
        loss(model(inputs), targets).backward()
        optimiser.step()


def averaged(model, members):
    """One round of four clients: the two global models, and the clients' own."""
    clients = [copy.deepcopy(model) for _ in range(4)]
    for at, client in enumerate(clients):
        train(client, Subset(members, range(20 * at, 20 * at + 20)))
    sent = [client.state_dict() for client in clients]
    return [
        model.state_dict(),
        {name: sum(one[name] for one in sent) / 4 for name in sent[0]},
    ], sent


STATES, SENT = averaged(network(), MEMBERS)


def evaluated(rounds=STATES, model=None, **changes):
    given = {"members": MEMBERS, "others": OTHERS, "client_train": train, "client_size": 20}
    return sb.evaluate_run(model or network(), rounds, **given | changes)


@pytest.mark.slow
def test_members_are_found_and_both_controls_stay_at_chance():
    (row,) = evaluated(iter(STATES)).itertuples()
    assert (row.records_verdict, row.analysis_failed) == ("identified", 0)
    assert row.member_auc > 0.75
    assert row.member_auc_others == pytest.approx(0.5, abs=0.1)
    assert row.member_auc_rehearsed == pytest.approx(0.5, abs=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("client_train", [train, None])
def test_finding_nothing_reassures_only_with_the_real_training(client_train):
    table = evaluated(members=Subset(ALL, range(80, 200)), client_train=client_train)
    (row,) = table.itertuples()
    assert row.member_auc == pytest.approx(0.5, abs=0.1)
    expected = ("", "none found") if client_train else ("inconclusive", "not tested")
    assert (row.verdict, row.records_verdict) == expected


@pytest.mark.slow
def test_members_that_differ_in_kind_are_inconclusive_and_no_leak():
    untrained = TensorDataset(INPUTS[80:200] + 1, LABELS[80:200])
    states = averaged(network(), TensorDataset(INPUTS[:80] + 1, LABELS[:80]))[0]
    (row,) = evaluated(states, members=untrained).itertuples()
    assert row.member_auc > 0.7  # which would pass for a leak
    assert (row.verdict, row.records_verdict) == ("inconclusive", "not tested")
    assert "differ in kind" in row.warnings


@pytest.mark.slow
def test_real_targets_get_squared_error():
    data = TensorDataset(INPUTS, INPUTS[:, :3].sin())
    members, others = Subset(data, range(80)), Subset(data, range(200, 1000))
    states = averaged(network(3), members)[0]
    assert evaluated(states, network(3), members=members, others=others)["member_auc"][0] > 0.75


@pytest.mark.slow
def test_checkpoints_are_streamed():
    alive, counts = weakref.WeakSet(), []

    def states():
        for number in range(12):
            state = copy.deepcopy(STATES[min(number, 1)])
            alive.add(state["0.weight"])
            counts.append(len(alive))
            yield state

    assert evaluated(states(), client_train=None)["rounds"][0] == 1
    assert max(counts) <= 4


def numbered(state):
    return {f"{at:05d}": one for at, one in enumerate(state.values())}


@pytest.mark.slow
def test_a_recording_gives_both_views_a_report_and_a_gate(tmp_path, monkeypatch, capsys):
    skip_figures(monkeypatch)
    (first := tmp_path / "recording/round_0001").mkdir(parents=True)
    save_file(numbered(STATES[0]), first / "global.safetensors")
    save_file(numbered(STATES[1]), first.parent / "final.safetensors")
    for node, state in enumerate(SENT):
        save_file(numbered(state), first / f"client_{node}.safetensors")
    (first / "counts.csv").write_text("client,count\n" + "client_0,20\n" * 4)
    names = {"model": "network", "members": "MEMBERS", "others": "OTHERS", "client_train": "train"}
    words = [f"{key}={__name__}.{name}" for key, name in names.items()]
    assert main(["evaluate-run", *words, f"rounds={first.parent}", f"out={tmp_path}/out"]) == 0
    said = capsys.readouterr().out
    assert "hold 20 records" in said
    assert f"workload.client_train={__name__}.train" in said
    table = np.genfromtxt(tmp_path / "out/results.csv", delimiter=",", max_rows=1, dtype=str)
    assert "member_auc_rehearsed" in table
    assert str(tmp_path) not in (tmp_path / "out/manifest.json").read_text()
    assert main(["gate", f"{tmp_path}/out"]) == 1
    assert capsys.readouterr().out.count("Records were identified") == 2


@pytest.mark.parametrize(
    "form",
    [
        numbered,
        lambda state: {"state_dict": {f"module.{k}": v for k, v in state.items()}, "epoch": 3},
        lambda state: [one.numpy() for one in state.values()],
    ],
)
def test_saved_forms_give_the_same_values(form, tmp_path):
    model = as_trained(network(), STATES[0])
    torch.save(form(STATES[1]), tmp_path / "one.pt")
    literal = vector_of(STATES[1], model, "")
    np.testing.assert_array_equal(vector_of(tmp_path / "one.pt", model, ""), literal)
    np.testing.assert_array_equal(literal[-40:], STATES[1]["1.running_var"])


def test_files_are_put_in_the_order_of_their_numbers(tmp_path):
    names = ["initial.pt", "round_2.pt", "round_10.pt", "final.pt"]
    for name in [*names, "log.txt"]:
        (tmp_path / name).touch()
    assert [file.name for file in Checkpoints.of(tmp_path).models] == names
    (tmp_path / "best.pt").touch()
    with pytest.raises(sb.InputError, match="in order"):
        Checkpoints.of(tmp_path)


def test_a_pickled_model_is_never_loaded(tmp_path):
    torch.save(network(), tmp_path / "round_0.pt")
    with pytest.raises(sb.InputError, match="pickled objects"):
        evaluated(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rounds": []}, "no global model"),
        ({"rounds": STATES[:1]}, "two global models"),
        ({"rounds": STATES[0]}, "in order"),
        ({"rounds": [network()]}, "Give its state dict"),
        ({"rounds": [{"weight": torch.zeros(2)}]}, "must hold the model's '0.weight'"),
        ({"model": network(3)}, r"has the shape \(2, 40\)"),
        ({"others": MEMBERS}, "0 others that are not among them"),
        ({"members": TensorDataset(INPUTS)}, r"members must be a Dataset of \(input, target\)"),
        ({"members": TensorDataset(INPUTS[:, :5], LABELS)}, "different shapes"),
        ({"loss": lambda outputs, targets: outputs}, "gives one number"),
        ({"client_train": "app.train"}, "must be a function"),
    ],
)
def test_bad_input_is_refused(changes, message):
    with pytest.raises(sb.InputError, match=message):
        evaluated(**changes)


def photos(scale=1, first=0):
    return TensorDataset(scale * INPUTS.sigmoid().view(-1, 1, 5, 6), first + LABELS)


@pytest.mark.parametrize(("scale", "folder"), [(1, "images"), (3, "")])
def test_a_dataset_is_a_workload_and_only_pixels_are_reconstructed(scale, folder):
    workload = TorchWorkload(source={"_target_": f"{__name__}.photos", "scale": scale}, clients=2)
    cohort = workload.draw(0)
    assert (cohort.task.folder, NO_PIXELS in workload.reading()) == (folder, not folder)
    assert np.isin(cohort.truth.private[0].inputs, photos(scale).tensors[0]).all()
    assert workload.fingerprint() != TorchWorkload(source=f"{__name__}.ALL").fingerprint()


def test_classes_that_would_be_renumbered_are_refused():
    with pytest.raises(sb.InputError, match="numbered from 0"):
        TorchWorkload(source={"_target_": f"{__name__}.photos", "first": 1}).size()


@pytest.mark.slow
def test_a_dataset_that_a_notebook_replaces_is_read_again(monkeypatch):
    def entries():
        workload = {"name": "torch", "source": f"{__name__}.ALL", "model": "linear", "clients": 2}
        return sb.evaluate(["plain"], ["none"], workload=workload, trials=1)["dimension"][0]

    assert entries() == 2 * 31
    monkeypatch.setitem(globals(), "ALL", TensorDataset(INPUTS[:, :10], LABELS))
    assert entries() == 2 * 11
