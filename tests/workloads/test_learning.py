import copy
import json
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from torch import nn

from secagg_bench.base.errors import InputError
from secagg_bench.base.seeds import derive_seed
from secagg_bench.workloads import hub, parameters
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.images import ImageWorkload
from secagg_bench.workloads.local import local_batches
from secagg_bench.workloads.parameters import Fixed, model_digest, places
from tests.workloads.tiny import MEAN, STD, save_classifier

NET = {"_target_": "tests.workloads.helpers.Net"}


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    return save_classifier(tmp_path_factory.mktemp("resnet"))


def sgd_update(cohort, client, batches=(slice(None),)):
    """What torch's own optimiser does to the trainable parameters, per step and learning rate."""
    task, records = cohort.task, cohort.truth.private[client]
    model = copy.deepcopy(task.model).double()
    trained = [one for one in model.parameters() if one.requires_grad]
    start = nn.utils.parameters_to_vector(trained).detach()
    optimiser = torch.optim.SGD(trained, task.training.rate, task.training.momentum)
    for batch in map(records.take, batches):
        optimiser.zero_grad()
        logits = model(torch.tensor(batch.inputs).double())
        nn.functional.cross_entropy(logits, torch.tensor(batch.labels)).backward()
        optimiser.step()
    change = nn.utils.parameters_to_vector(trained).detach() - start
    return change.numpy() / -(task.training.rate * len(batches))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("model", ["linear", "mlp"])
@pytest.mark.parametrize("batch_size", [None, 3])
def test_epochs_batches_momentum_and_sizes_are_those_of_sgd(model, batch_size):
    options = {"local_epochs": 2, "momentum": 0.9, "imbalance": 0.7, "samples": 8, "clients": 5}
    workload = ImageWorkload(model=model, batch_size=batch_size, **options)
    cohort = workload.draw(1)
    assert cohort.weights.tolist() == [len(held) for held in cohort.truth.private]
    assert np.ptp(cohort.weights) > 0
    np.testing.assert_array_equal(workload.size().weights, cohort.weights)
    for client, update in enumerate(cohort.updates(range(5))):
        count = len(cohort.truth.private[client])
        batches = local_batches(count, 2, batch_size, derive_seed(cohort.seed, 0, client))
        rows = [np.arange(count)[batch] for batch in batches]
        assert np.bincount(np.concatenate(rows)).tolist() == [2] * count
        assert max(map(len, rows)) <= (batch_size or count)
        assert_close(update, sgd_update(cohort, client, batches))


def test_a_kind_can_replace_the_loss():
    @dataclass(frozen=True)
    class Doubled(Task):
        def loss(self, model, inputs, labels):
            return 2 * super().loss(model, inputs, labels)

    cohort = ImageWorkload().draw(0)
    doubled = replace(cohort, task=Doubled(**vars(cohort.task)))
    assert_close(doubled.updates([0]), 2 * cohort.updates([0]))


@pytest.mark.parametrize(
    ("options", "sent"),
    [
        ({"train": "3"}, ["3.weight", "3.bias"]),
        ({"train": ["-*.bias"]}, ["1.weight", "3.weight"]),
        ({"train": ["*.bias", "-3"]}, ["1.bias"]),
        (
            {"lora_rank": 2, "train": ["1.bias"]},
            [
                "1.base_layer.bias",
                "1.lora_A.default.weight",
                "1.lora_B.default.weight",
                "3.weight",
                "3.bias",
            ],
        ),
    ],
)
@pytest.mark.slow
def test_the_update_is_the_trained_parameters_only(options, sent):
    if "lora_rank" in options:
        pytest.importorskip("peft")
    workload = ImageWorkload(model="mlp", local_steps=2, **options)
    cohort = workload.draw(0)
    task, vector = cohort.task, np.arange(cohort.dimension, dtype=np.float32)
    assert [name for name, _ in cohort.tensors] == sent
    assert workload.size().dimension == task.dimension == sum(size for _, size in cohort.tensors)
    assert_close(cohort.updates([0])[0], sgd_update(cohort, 0, [slice(None)] * 2))
    changed = task.with_parameters(vector)
    np.testing.assert_array_equal(task.parameters(changed), vector)
    last = changed.get_parameter(sent[-1])
    np.testing.assert_array_equal(vector[places(changed)[last]], last.detach().ravel())


def test_a_users_frozen_parameters_are_zeros_unless_train_is_given():
    whole, part = (ImageWorkload(model=NET, train=train).draw(0) for train in (None, "*"))
    frozen = places(whole.task.model)[whole.task.model.first.bias]
    assert not whole.updates([0])[0, frozen].any()
    np.testing.assert_allclose(
        part.updates([0])[0], np.delete(whole.updates([0])[0], frozen), atol=1e-5
    )


@pytest.mark.parametrize("architecture", ["resnet", "vit"])
@pytest.mark.parametrize("rank", [None, 2])
@pytest.mark.slow
def test_a_pretrained_classifier_keeps_its_trunk_and_normalises(tmp_path, architecture, rank):
    folder = save_classifier(tmp_path, architecture)
    workload = ImageWorkload(model=folder, lora_rank=rank)
    cohort = workload.draw(0)
    literal = sgd_update(cohort, 0)  # running statistics follow it
    assert_close(cohort.updates([0])[0][: len(literal)], literal)
    model = copy.deepcopy(cohort.task.model).eval()
    saved = sys.modules["transformers"].AutoModelForImageClassification.from_pretrained(folder)
    heads = [list(net.classifier.parameters())[0] for net in (saved, model.net)]  # noqa: RUF015
    assert not torch.equal(*heads)
    saved.classifier = model.net.classifier
    pixels = torch.rand(2, 3, 16, 16)
    normal = (pixels - torch.tensor(MEAN)[:, None, None]) / torch.tensor(STD)[:, None, None]
    assert_close(model(pixels).detach(), saved(normal).logits.detach().numpy())
    digests = [model_digest(workload.draw(seed).task.model) for seed in (0, 0, 1)]
    assert digests[0] == digests[1] != digests[2]


def test_fixed_weights_are_loaded_held_and_hashed_once(resnet, monkeypatch):
    def fixed(model):
        return [one for one in model.parameters() if isinstance(one, Fixed)][0]  # noqa: RUF015

    workload = ImageWorkload(model=resnet, lora_rank=2)
    first, task = workload.draw(0).task.model, workload.draw(1).task
    later = task.with_parameters(np.zeros(task.dimension))
    assert fixed(first).data_ptr() == fixed(later).data_ptr()
    model_digest(first)
    hashed, read = [], parameters._bytes
    monkeypatch.setattr(parameters, "_bytes", lambda one: hashed.append(one) or read(one))
    digest = model_digest(later)
    assert not any(one.data_ptr() == fixed(later).data_ptr() for one in hashed)
    tampered = copy.deepcopy(later)
    assert model_digest(tampered) == digest
    fixed(tampered).zero_()
    assert model_digest(tampered) != digest == model_digest(later)


def test_batchnorm_is_evaluated_with_statistics_of_the_current_weights():
    cohort = ImageWorkload(model=NET, epochs=30).draw(0)
    task, vector = cohort.task, cohort.task.parameters(cohort.task.model)
    before = task.evaluate(task.model, cohort.truth.test)
    vector[: 784 * 6] *= 50  # BatchNorm undoes this, unless its statistics are stale
    assert task.evaluate(task.with_parameters(vector), cohort.truth.test) == pytest.approx(
        before, abs=0.005
    )


def spoil(folder, change):
    config = folder / "config.json"
    if change == "pickle":
        (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    elif change == "cut":
        (folder / "model.safetensors").write_bytes(b"\0" * 9)
    elif change == "empty":
        config.unlink()
    else:
        config.write_text(json.dumps(change))
    (folder / "own.py").write_text("raise SystemExit('ran')")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("pickle", "Other formats are never loaded"),
        ("cut", "save_pretrained"),
        ("empty", "no config.json"),
        ({"model_type": "gpt2"}, "does not suit this workload"),
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.C"}}, "never run"),
    ],
)
def test_an_unusable_model_gets_one_line(tmp_path, change, message):
    save_classifier(tmp_path)
    spoil(tmp_path, change)
    with pytest.raises(InputError, match=message) as caught:
        ImageWorkload(model=str(tmp_path)).size()
    assert "\n" not in str(caught.value)


def test_a_missing_extra_or_hub_gets_one_line(monkeypatch):
    constants = pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"^Cannot fetch the model no/model .* a copy\.$"):
        ImageWorkload(model="no/model").size()
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"needs the extra .hf."):
        hub.pretrained("no/model", "AutoModel")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train": ["1.wieght"]}, "Did you mean '1.weight'"),
        ({"train": ["-*"]}, "nothing to train"),
        ({"train": 3.5}, "train takes patterns"),
        ({"lora_rank": 0}, "lora_rank must"),
        ({"momentum": 1}, "momentum must"),
        ({"local_steps": 2, "batch_size": 2}, "set local_epochs"),
        ({"model": "./absent"}, "not a folder"),
    ],
)
def test_unusable_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        ImageWorkload(**options).size()
