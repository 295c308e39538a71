"""Building schemes, attacks and workloads from named options, checked against their type hints."""

import dataclasses
import inspect
import os
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from secagg_bench.checks import check_choice, suggest
from secagg_bench.errors import InputError

T = TypeVar("T")

_KINDS: dict[object, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    types.NoneType: "null",
}


def options_of(factory: Callable[..., object]) -> dict[str, inspect.Parameter]:
    """The keyword options of a class or function, with their annotations evaluated."""
    hints = _hints(factory)
    return {
        name: parameter.replace(annotation=hints.get(name, Any))
        for name, parameter in inspect.signature(factory).parameters.items()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def option_paths(factory: Callable[..., object]) -> list[str]:
    """The dotted name of every option, such as `channel.fading`."""
    paths = []
    for name, option in options_of(factory).items():
        paths.append(name)
        if _is_group(option.annotation):
            paths += [f"{name}.{inner}" for inner in option_paths(option.annotation)]
    return paths


def defaults_of(factory: Callable[..., object]) -> dict[str, Any]:
    """Each option's default, with a group of options as a dict. `???` marks a required one."""
    return {
        name: defaults_of(option.annotation)
        if _is_group(option.annotation)
        else ("???" if option.default is option.empty else option.default)
        for name, option in options_of(factory).items()
    }


def configure(factory: Callable[..., T], options: Mapping[str, Any], owner: str) -> T:
    """Call `factory` with `options`; `owner` names it in messages."""
    known = options_of(factory)
    for name in options:
        if name not in known:
            raise InputError(f"{owner} has no option {name!r}. {suggest(str(name), known)}")
    for name, option in known.items():
        if option.default is option.empty and name not in options:
            raise InputError(f"{owner} needs the option {name!r}.")
    try:
        return factory(
            **{name: _convert(name, options[name], known[name].annotation) for name in options}
        )
    except InputError as error:
        raise InputError(f"{owner}: {error}") from None


def load(kind: str, registry: Mapping[str, type[T]], name: str, options: Mapping[str, Any]) -> T:
    """Build the built-in `kind` called `name`."""
    check_choice(kind, name, registry)
    return configure(registry[name], options, name)


def _hints(factory: Callable[..., object]) -> dict[str, Any]:
    plain_class = isinstance(factory, type) and not dataclasses.is_dataclass(factory)
    try:
        return typing.get_type_hints(factory.__init__ if plain_class else factory)  # type: ignore[misc]
    except NameError:  # a hint names a type that is imported only for type checking
        return {}


def _is_group(hint: object) -> bool:
    return isinstance(hint, type) and dataclasses.is_dataclass(hint)


def _convert(name: str, value: Any, hint: Any) -> Any:
    if _is_group(hint) and not isinstance(value, hint):
        if not isinstance(value, Mapping):
            raise InputError(f"{name} is a group of options: set {name}.OPTION, not {value!r}.")
        return configure(hint, value, name)
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    kinds = typing.get_args(hint) if is_union else (hint,)
    if not all(kind in _KINDS for kind in kinds):
        return value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if type(value) in kinds:
        return value
    if type(value) is int and float in kinds:
        return float(value)
    if type(value) is float and int in kinds and value.is_integer():  # people type 1e4
        return int(value)
    raise InputError(
        f"{name} must be {' or '.join(_KINDS[kind] for kind in kinds)}, not {value!r}."
    )
