"""Options are converted and checked by their type hints."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.base.options import configure, defaults_of, help_of, settings_of


@dataclass(frozen=True)
class Inner:
    kind: str = "flat"
    size: int = 1


@dataclass(frozen=True, kw_only=True)
class Outer:
    path: str
    count: int | None = None
    rate: float = 0.5
    on: bool = False
    mode: Literal["fast", "exact"] = "fast"
    inner: Inner = field(default_factory=lambda: Inner("round"))

    def __post_init__(self):
        if self.rate < 0:
            raise ValueError("rate is negative.")


@pytest.mark.parametrize(
    ("name", "given", "kept"),
    [
        ("count", 1e4, 10_000),
        ("count", np.int64(3), 3),
        ("count", None, None),
        ("rate", 2, 2.0),
        ("rate", np.float32(0.25), 0.25),
        ("path", Path("a"), "a"),
        ("inner", {"size": 2.0}, Inner("round", 2)),
        ("inner", Inner(), Inner()),
    ],
)
def test_values_take_the_hinted_type(name, given, kept):
    built = configure(Outer, {"path": "", name: given}, "it")
    assert repr(getattr(built, name)) == repr(kept)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cont": 1}, "it has no option 'cont'. Did you mean 'count'"),
        ({"count": 1.5}, "count must be a whole number or null, not 1.5"),
        ({"count": True}, "count must be a whole number"),
        ({"rate": "0,5"}, "rate must be a number, not '0,5'"),
        ({"rate": float("nan")}, "rate must not be nan"),
        ({"rate": np.float32("nan")}, "rate must not be nan"),
        ({"rate": -1}, "it: rate is negative"),
        ({"on": 1}, "on must be true or false"),
        ({"mode": "exakt"}, "Did you mean 'exact'"),
        ({"inner": 3}, "set inner.OPTION"),
        ({"inner": {"sise": 1}}, "inner has no option 'sise'. Did you mean 'size'"),
    ],
)
def test_other_values_are_refused(options, message):
    with pytest.raises(sb.InputError, match=message):
        configure(Outer, {"path": ""} | options, "it")


def test_a_required_option_is_named():
    with pytest.raises(sb.InputError, match="needs the option 'path'"):
        configure(Outer, {}, "it")


def test_defaults_are_the_owners_own():
    defaults = defaults_of(Outer)
    assert (defaults["path"], defaults["inner"]) == ("???", {"kind": "round", "size": 1})
    assert settings_of(Outer(path="???")) == defaults
    assert list(help_of(Outer))[-3:] == ["inner", "inner.kind", "inner.size"]


def test_an_eavesdropper_keeps_her_fading_when_one_option_of_her_channel_is_set():
    assert sb.load_attack("eavesdropper", channel={"subcarriers": 4}).channel.fading == "rayleigh"
