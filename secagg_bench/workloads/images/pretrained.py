"""A pretrained image classifier, as a model from pixels in [0, 1] to logits."""

import functools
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
        self.register_buffer("mean", mean)
        self.register_buffer("std", std)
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
    mean, std = (torch.tensor(one).expand(channels)[:, None, None] for one in _statistics(name))
    model = PixelClassifier(net, mean.float().clone(), std.float().clone())
    check_logits(model, name, shape, classes)
    return model


@functools.cache
def _statistics(name: str) -> tuple[Any, Any]:
    """Read from the settings' file, since the image processors themselves need torchvision."""
    with hub.loading(name) as transformers:
        file = transformers.utils.cached_file(
            hub.locate(name),
            "preprocessor_config.json",
            _raise_exceptions_for_missing_entries=False,
        )
        settings = json.loads(Path(file).read_bytes()) if file else {}
    if not settings.get("do_normalize", True):
        return 0.0, 1.0
    return settings.get("image_mean", 0.0), settings.get("image_std", 1.0)
