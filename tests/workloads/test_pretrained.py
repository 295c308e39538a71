"""A model is the one that the user thinks: its weights, its inputs, its objective, its adapters."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

pytest.importorskip("transformers", reason="needs the extra `hf`")

from secagg_bench.base.errors import InputError
from secagg_bench.workloads.images import ImageWorkload
from secagg_bench.workloads.images.pretrained import classifier, remarks
from secagg_bench.workloads.parameters import places, sent_parameters
from secagg_bench.workloads.text import TextWorkload
from tests.text.tiny import save_model, sentences
from tests.workloads.tiny import save_classifier


@pytest.fixture
def texts(tmp_path):
    rows = (json.dumps({"text": text, "n": at % 2}) for at, text in enumerate(sentences(60)))
    (tmp_path / "a.jsonl").write_text("\n".join(rows))
    return {"path": tmp_path / "a.jsonl", "clients": 2, "samples": 2}


def rewrite(folder, change):
    weights = change(load_file(file := f"{folder}/model.safetensors"))
    save_file({name: one.clone() for name, one in weights.items()}, file, {"format": "pt"})
    return str(folder)


def without(part):
    return lambda weights: {name: one for name, one in weights.items() if part not in name}


@pytest.mark.parametrize("label", [None, "n"])
@pytest.mark.parametrize(
    ("change", "named"),
    [
        (without(".h."), r"transformer\.h\.0\.attn\.c_attn\.bias, .* and 21 more"),
        (without("ln_f.bias"), r"transformer\.ln_f\.bias, which"),
        (lambda weights: {f"module.{name}": one for name, one in weights.items()}, ".* more"),
        (lambda weights: weights | {"transformer.wpe.weight": torch.ones(3, 64)}, r".*wpe\.weight"),
    ],
    ids=["blocks", "one", "renamed", "another shape"],
)
def test_missing_weights_are_refused_by_name(tmp_path, texts, change, named, label):
    model = rewrite(save_model(tmp_path / "gpt2"), change)
    with pytest.raises(InputError, match=f"no weights that fit {named}"):
        TextWorkload(model=model, label=label, **texts).size()


def test_only_a_classifiers_head_may_be_missing(tmp_path, texts):
    bert = rewrite(save_model(tmp_path / "bert"), without("cls."))
    head = TextWorkload(model=bert, label="n", **texts).draw(0).task.model.head_names
    assert head == ("bert.pooler.dense", "classifier")
    with pytest.raises(InputError, match=r"no weights that fit cls\.predictions"):
        TextWorkload(model=bert, **texts).size()


@pytest.mark.parametrize("part", ["embedder.convolution", "running_var"])
def test_an_image_model_needs_its_trunk_and_statistics(tmp_path, part):
    with pytest.raises(InputError, match=f"no weights that fit .*{part}"):
        classifier(rewrite(save_classifier(tmp_path), without(part)), (3, 8, 8), 2, 0)


STATISTICS = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}


@pytest.mark.parametrize(
    ("file", "settings", "white"),
    [
        ("preprocessor_config.json", STATISTICS, 2),
        ("processor_config.json", {"image_processor": STATISTICS}, 2),
        ("preprocessor_config.json", STATISTICS | {"do_normalize": False}, 1),
        ("preprocessor_config.json", STATISTICS | {"rescale_factor": 1 / 127.5}, 6),
        ("preprocessor_config.json", {"do_normalize": False, "do_rescale": False}, 255),
        ("preprocessor_config.json", {"size": 8}, None),
        ("other.json", STATISTICS, None),
    ],
)
def test_pixels_are_normalised_as_either_file_says_or_it_is_said(tmp_path, file, settings, white):
    folder, seen = save_classifier(tmp_path), []
    (tmp_path / "preprocessor_config.json").unlink()
    (tmp_path / file).write_text(json.dumps(settings))
    model = classifier(folder, (3, 8, 8), 2, 0).eval()
    model.net.base_model.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    model(torch.ones(1, 3, 8, 8))
    np.testing.assert_allclose(seen[0], white or 1, rtol=1e-5)
    assert ["not normalised" in one for one in remarks(folder)] == [True] * (white is None)
    assert set(remarks(folder)) <= set(ImageWorkload(model=folder).reading())


def test_an_encoder_with_a_causal_objective_cannot_see_the_next_token(tmp_path, texts):
    bert = str(save_model(tmp_path / "bert"))
    model = TextWorkload(model=bert, objective="causal", **texts).draw(0).task.model
    logits = model(input_ids=torch.tensor([[2, 7, 8], [2, 7, 9]])).logits
    torch.testing.assert_close(logits[0, :2], logits[1, :2])
    assert TextWorkload(model=bert, **texts).draw(0).task.objective == "masked"


class Recurrent(nn.Module):
    def __init__(self, both_ways=False):
        super().__init__()
        self.table = nn.Embedding(511, 8, sparse=True)
        self.body = nn.GRU(8, 4, batch_first=True, bidirectional=both_ways)
        self.head = nn.Linear(8 if both_ways else 4, 511)

    def forward(self, input_ids, attention_mask):
        return self.head(self.body(self.table(input_ids))[0])


def test_a_users_model_may_be_sparse_but_must_not_see_the_next_token(tmp_path, texts):
    shutil.copytree(save_model(tmp_path / "gpt2"), tmp_path / "tokenizer")
    for file in ("config.json", "model.safetensors"):
        (tmp_path / "tokenizer" / file).unlink()
    model, texts["tokenizer"] = {"_target_": f"{__name__}.Recurrent"}, str(tmp_path / "tokenizer")
    cohort = TextWorkload(model=model, **texts).draw(0)
    rows = cohort.updates([0])[0, : 511 * 8].reshape(511, 8).any(axis=1)
    assert set(np.flatnonzero(rows)) == set(cohort.truth.private[0].inputs.ravel()) - {-1}
    with pytest.raises(InputError, match="not causal"):
        TextWorkload(model=model | {"both_ways": True}, **texts).size()


def one_step(model, dataset):
    (batch,) = torch.utils.data.DataLoader(dataset, len(dataset))
    model(**batch).loss.backward()
    torch.optim.SGD(model.parameters(), 1.0).step()


@pytest.mark.parametrize("label", [None, "n"])
def test_a_users_training_on_texts_gets_what_transformers_takes(tmp_path, texts, label):
    options = {"model": str(save_model(tmp_path / "llama")), "label": label, **texts}
    own = TextWorkload(client_train=f"{__name__}.one_step", **options).draw(0).updates([0])
    np.testing.assert_allclose(own, TextWorkload(**options).draw(0).updates([0]), atol=1e-5)


class Attention(nn.Module):
    """Reads the weights of `unused` and of the attention's layers without calling them."""

    def __init__(self, feed_forward=False):
        super().__init__()
        self.unused = nn.Linear(28, 28)
        self.attention = nn.MultiheadAttention(28, 2, batch_first=True)
        self.feed = nn.Linear(28, 28) if feed_forward else nn.Identity()
        self.head = nn.Linear(28, 10)

    def forward(self, pixels):
        rows = pixels[:, 0] @ self.unused.weight
        return self.head(self.feed(self.attention(rows, rows, rows)[0]).mean(1))


def test_adapters_train_or_are_refused():
    pytest.importorskip("peft")
    model = {"_target_": f"{__name__}.Attention"}
    with pytest.raises(InputError, match="layer that the model calls"):
        ImageWorkload(model=model, lora_rank=2).size()
    cohort = ImageWorkload(model=model | {"feed_forward": True}, lora_rank=2, local_steps=2).draw(0)
    sent, (update,) = sent_parameters(cohort.task.model), cohort.updates([0])
    assert [name.partition(".")[0] for name in sent] == ["feed", "feed", "head", "head"]
    assert all(update[place].any() for place in places(cohort.task.model).values())
