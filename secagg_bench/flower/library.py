"""Importing flwr, with its telemetry off."""

import functools
import importlib
import os
from importlib import metadata

from secagg_bench.base.errors import InputError, missing_extra

TESTED = ("1.41", "1.42")


@functools.cache
def load() -> str:
    """Import all that a round needs, and return Flower's version."""
    try:
        version = metadata.version("flwr")
    except metadata.PackageNotFoundError:
        raise missing_extra("Flower", "flower") from None
    os.environ["FLWR_TELEMETRY_ENABLED"] = "0"  # Flower reads it once, on import
    try:
        for module in ("driver", "lies", "transcript"):
            importlib.import_module(f"secagg_bench.flower.{module}")
    except ImportError as error:
        raise InputError(
            f"Flower {version} cannot be driven ({error}). "
            f"Use a tested version: pip install 'flwr=={TESTED[-1]}.*'"
        ) from None
    return version


def is_tested(version: str) -> bool:
    return ".".join(version.split(".")[:2]) in TESTED
