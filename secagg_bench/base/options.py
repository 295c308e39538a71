"""Building schemes, attacks and workloads from named options, checked against their type hints."""

import dataclasses
import functools
import inspect
import math
import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeVar

import numpy as np

from secagg_bench.base.checks import check_choice, check_count, check_number, suggest
from secagg_bench.base.errors import InputError

T = TypeVar("T")

_KINDS: dict[object, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    types.NoneType: "null",
}


def option(
    default: Any,
    help: str,
    *,
    label: str | None = None,
    choices: Iterable[str] = (),
    **limits: float,
) -> Any:
    """The one declaration of an option, as a field of a dataclass of `Options`.

    `label` names its axis in plots. Text must be one of the `choices`, if there are any, and a
    number must be finite and within the `limits`: `above`, `at_least`, `below` and `at_most`.
    """
    metadata = {"help": help, "choices": tuple(choices), "limits": limits}
    return dataclasses.field(
        default=default, metadata=metadata | ({"label": label} if label else {})
    )


class Options:
    """A dataclass that holds each `option` to its declaration.

    A subclass checks how options fit together in a `__post_init__` that calls this one first.
    """

    def __post_init__(self) -> None:
        for one in _fields(type(self)):
            name, value = one.metadata.get("option", one.name), getattr(self, one.name)
            if "help" not in one.metadata or value is None:
                continue
            if one.metadata["choices"] and isinstance(value, str):
                check_choice(name, value, one.metadata["choices"])
            elif limits := one.metadata["limits"]:
                counts = _counts(self.__class__, one.name)
                (check_count if counts else check_number)(name, value, **limits)


def options_of(factory: Callable[..., object]) -> Mapping[str, inspect.Parameter]:
    """The keyword options of a class or function, with annotations and defaults evaluated.

    A dataclass's field goes by the name in its metadata's "option", if it has one.
    """
    return _options_of(factory)


@functools.cache
def _options_of(factory: Any) -> dict[str, inspect.Parameter]:
    hints = _hints(factory)
    fields = _fields(factory)
    made = {one.name: one.default_factory() for one in fields if callable(one.default_factory)}
    aliases = {one.name: one.metadata.get("option", one.name) for one in fields}
    return {
        aliases.get(name, name): one.replace(
            annotation=hints.get(name, Any), default=made.get(name, one.default)
        )
        for name, one in inspect.signature(factory).parameters.items()
        if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)
    }


def help_of(factory: Callable[..., object]) -> dict[str, str]:
    """The help of every option, by its dotted name, such as `channel.fading`."""
    declared = {one.name: dict(one.metadata) for one in _fields(factory)}
    helps = {}
    for name, one in options_of(factory).items():
        metadata = declared.get(one.name, {})
        helps[name] = metadata.get("help", "")
        if choices := metadata.get("choices"):
            helps[name] += f" One of: {', '.join(choices)}."
        if _is_group(one.annotation):
            helps |= {f"{name}.{key}": text for key, text in help_of(one.annotation).items()}
    return helps


def labels_of(kind: type) -> dict[str, str]:
    """The names for axes that a dataclass's fields give as their metadata's "label"."""
    return {
        one.metadata.get("option", one.name): str(one.metadata["label"])
        for one in _fields(kind)
        if "label" in one.metadata
    }


def defaults_of(factory: Callable[..., object]) -> dict[str, Any]:
    """Each option's default, with a group of options as a dict. `???` marks a required one."""
    return {
        name: "???" if one.default is one.empty else _opened(one.default)
        for name, one in options_of(factory).items()
    }


def settings_of(built: object) -> dict[str, Any]:
    """The options that an object was built with, as far as it keeps them."""
    settings = {}
    for name, one in options_of(type(built)).items():
        if hasattr(built, one.name):
            settings[name] = _opened(value := getattr(built, one.name))
            if _is_group(kind := type(value)) and kind is not one.annotation:  # a plug-in
                settings[name]["_target_"] = f"{kind.__module__}.{kind.__qualname__}"
    return settings


def configure(factory: Callable[..., T], options: Mapping[str, Any], owner: str) -> T:
    """Call `factory` with `options`; `owner` names it in messages."""
    known = options_of(factory)
    for name in options:
        if name in inspect.get_annotations(factory) and name not in known:
            raise InputError(
                f"{owner} has no option {name!r}, because its class lacks the line "
                "@dataclass(frozen=True, kw_only=True)."
            )
        if name not in known:
            raise InputError(f"{owner} has no option {name!r}. {suggest(str(name), known)}")
    for name, one in known.items():
        if one.default is one.empty and name not in options:
            raise InputError(f"{owner} needs the option {name!r}.")
    try:
        given = {known[name].name: _convert(name, options[name], known[name]) for name in options}
        return factory(**given)
    except ValueError as error:  # an InputError, or a plug-in's own range check
        raise InputError(f"{owner}: {error}") from None


def load(kind: str, registry: Mapping[str, type[T]], name: str, options: Mapping[str, Any]) -> T:
    """Build the built-in `kind` called `name`."""
    check_choice(kind, name, registry)
    return configure(registry[name], options, name)


def whole(value: Any) -> Any:
    """A float without a fraction as an int, since people type 1e4. Anything else as it is."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _fields(kind: object) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()


def _counts(kind: Any, name: str) -> bool:
    hint: object = _hints(kind).get(name)
    return hint in [int, int | None]


@functools.cache
def _hints(factory: Any) -> dict[str, Any]:
    plain_class = inspect.isclass(factory) and not dataclasses.is_dataclass(factory)
    try:
        return typing.get_type_hints(factory.__init__ if plain_class else factory)
    except NameError:  # a hint names a type that is imported only for type checking
        return {}


def _is_group(hint: object) -> bool:
    return isinstance(hint, type) and dataclasses.is_dataclass(hint)


def _opened(value: Any) -> Any:
    return settings_of(value) if _is_group(type(value)) else value


def _convert(name: str, value: Any, one: inspect.Parameter) -> Any:
    hint = one.annotation
    if _is_group(hint) and not isinstance(value, hint):
        if not isinstance(value, Mapping):
            raise InputError(f"{name} is a group of options: set {name}.OPTION, not {value!r}.")
        # The rest of the group keeps this owner's defaults: an eavesdropper's channel still fades.
        kept = _opened(one.default) if isinstance(one.default, hint) else {}
        return configure(hint, {**kept, **value}, name)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and math.isnan(value):
        raise InputError(f"{name} must not be nan.")
    if typing.get_origin(hint) is Literal and value not in typing.get_args(hint):
        check_choice(name, value, map(str, typing.get_args(hint)))
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    kinds = typing.get_args(hint) if is_union else (hint,)
    if not all(kind in _KINDS for kind in kinds):
        return value
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if type(value) in kinds:
        return value
    if type(value) is int and float in kinds:
        return float(value)
    if type(whole(value)) in kinds:
        return whole(value)
    raise InputError(
        f"{name} must be {' or '.join(_KINDS[kind] for kind in kinds)}, not {value!r}."
    )


def summary(kind: type) -> str:
    """The first paragraph of a class's docstring."""
    text = inspect.cleandoc(kind.__doc__ or "")
    if not text or text.startswith(f"{kind.__name__}("):  # a dataclass gets its signature
        return "No description was given."
    return " ".join(text.split("\n\n")[0].split())
