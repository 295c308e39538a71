"""Digests, and what a run was made with."""

import contextlib
import functools
import hashlib
import json
import os
import platform
from collections.abc import Iterable
from importlib import metadata
from typing import Any

import psutil

import secagg_bench
from secagg_bench.base.options import whole

PACKAGES = "numpy", "scipy", "scikit-learn", "torch", "cryptography", "dp-accounting", "hydra-core"


def digest(*parts: object) -> str:
    """Of JSON values, among which 2 and 2.0 are the same."""
    plain = json.loads(json.dumps(parts), parse_float=lambda text: whole(float(text)))
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:24]


@functools.cache
def versions() -> dict[str, str]:
    own = {"secagg-bench": secagg_bench.__version__, "python": platform.python_version()}
    return own | {name: metadata.version(name) for name in PACKAGES}


def installed(packages: Iterable[str]) -> dict[str, str]:
    """The versions of those of these packages that are installed."""
    found = {}
    for name in packages:
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def machine() -> dict[str, Any]:
    return {
        "system": platform.system(),
        "architecture": platform.machine(),
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
    }
