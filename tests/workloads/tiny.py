"""Tiny random models of real architectures, saved as the hub holds them."""

import json

import pytest
import torch

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def save_classifier(folder, architecture="resnet"):
    transformers = pytest.importorskip("transformers")
    if architecture == "resnet":
        config = transformers.ResNetConfig(
            embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic", num_labels=10
        )
    else:
        sizes = {"hidden_size": 8, "intermediate_size": 16, "image_size": 16, "patch_size": 8}
        config = transformers.ViTConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.AutoModelForImageClassification.from_config(config).save_pretrained(folder)
    settings = {"image_mean": MEAN, "image_std": STD}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return str(folder)
