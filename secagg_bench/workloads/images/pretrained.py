"""A pretrained image classifier, as a model from pixels in [0, 1] to logits."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from secagg_bench.workloads import hub
from secagg_bench.workloads.models import check_logits


class PixelClassifier(nn.Module):
    """Normalises as the model was trained to expect. Grey images fill every channel."""

    mean: Tensor  # (channels, 1, 1), like `std`
    std: Tensor

    def __init__(self, net: Any, mean: Tensor, std: Tensor) -> None:
        super().__init__()
        self.net = net
        self.register_buffer("mean", mean, persistent=False)
        self.register_buffer("std", std, persistent=False)
        # A vision transformer learns a position for each patch, and so takes one size only.
        learned = any("position_embeddings" in name for name, _ in net.named_parameters())
        self.size = net.config.image_size if learned else None

    def forward(self, pixels: Tensor) -> Tensor:
        if self.size is not None:
            pixels = nn.functional.interpolate(pixels, self.size, mode="bilinear")
        logits: Tensor = self.net(pixel_values=(pixels - self.mean) / self.std).logits
        return logits


def classifier(name: str, shape: tuple[int, ...], classes: int, seed: int) -> nn.Module:
    net: Any = hub.pretrained(name, "AutoModelForImageClassification", classes, seed)
    channels = getattr(net.config, "num_channels", 3)
    statistics = _statistics(name) or (torch.tensor(0.0), torch.tensor(1.0))
    mean, std = (one.expand(channels)[:, None, None].clone() for one in statistics)
    model = PixelClassifier(net, mean, std)
    check_logits(model, name, shape, classes)
    return model


def remarks(name: str) -> list[str]:
    """What the user should know of how this model is fed."""
    if _statistics(name) is not None:
        return []
    return [
        "Pixels reach the model from 0 to 1 and are not normalised, since it has no "
        "processor_config.json or preprocessor_config.json with an image_mean and an image_std."
    ]


def _statistics(name: str) -> tuple[Tensor, Tensor] | None:
    """The mean and deviation of pixels in [0, 1]. The image processors need torchvision."""
    settings = _settings(name, "processor_config.json").get("image_processor")
    settings = settings or _settings(name, "preprocessor_config.json")
    mean, std = settings.get("image_mean"), settings.get("image_std")
    if not settings.get("do_normalize", True):
        mean, std = 0.0, 1.0
    if mean is None or std is None:
        return None
    white = 255
    if settings.get("do_rescale", True):
        white *= settings.get("rescale_factor", 1 / 255)
    return torch.tensor(mean) / white, torch.tensor(std) / white


def _settings(name: str, file: str) -> dict[str, Any]:
    with hub.loading(name) as transformers:
        found = transformers.utils.cached_file(
            hub.locate(name), file, _raise_exceptions_for_missing_entries=False
        )
        return dict(json.loads(Path(found).read_bytes())) if found else {}
