"""Nested options under dotted keys."""

import json
from collections.abc import Mapping
from typing import Any


def leaves(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """`flatten`, without the groups that hold other values."""
    flat = flatten(config, prefix)
    groups = {key.rpartition(".")[0] for key in flat}
    return {key: value for key, value in flat.items() if key not in groups}


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Every value under its dotted key. A list, or a user's model, is also given as JSON."""
    flat: dict[str, Any] = {}
    for name, value in config.items():
        key = f"{prefix}{name}"
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{key}.")
        if prefix or not isinstance(value, Mapping):
            nested = isinstance(value, Mapping | list | tuple)
            flat[key] = json.dumps(value, default=repr) if nested else value
        elif "name" in value:  # a config group, such as poison
            flat[key] = value["name"]
    return flat
