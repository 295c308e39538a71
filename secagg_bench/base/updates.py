"""Between the caller's updates (arrays, layers or state dicts) and one (clients, d) matrix."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secagg_bench.base.arrays import Flags, Floats, Tensors
from secagg_bench.base.errors import InputError

Shapes = Mapping[Any, tuple[int, ...]]  # by state-dict key; a bare array has the one key None

MAX_WEIGHT = 1e100  # far enough from the largest float for sums and squares
NO_GRADIENT = "is None, like the gradient of a frozen or unused parameter. Put zeros in its place"
_FORMS = "Give a (clients, d) array, or for each client a (d,) array, list of layers or state dict."


@dataclass(frozen=True)
class _Entry:
    """The form of one array of an update."""

    key: Any  # None for a bare array, the position for a layer in a list
    shape: tuple[int, ...]
    dtype: Any  # numpy's or torch's
    device: Any  # None for a numpy array
    whole: bool  # integer or boolean

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def restore(self, values: Floats) -> Any:
        dtype = self.dtype
        if self.whole and self.key is None:
            dtype = None
        elif self.whole:
            values = _round_into_range(values, str(dtype).removeprefix("torch."))
        values = values.reshape(self.shape)
        if self.device is None:
            return np.array(values, dtype=dtype)
        return sys.modules["torch"].tensor(values.copy(), dtype=dtype, device=self.device)


@dataclass(frozen=True)
class Stacked:
    matrix: Floats  # (clients, d), float32 or float64
    integers: Flags | None  # (d,) entries that come from a state dict's integer buffers
    entries: tuple[_Entry, ...]
    layered: bool = False  # whether an update is a list of layers

    @property
    def tensors(self) -> Tensors:
        return tuple((str(one.key), one.size) for one in self.entries if one.key is not None)

    def restore(self, vector: Floats) -> Any:
        """A (d,) vector in the form of the first client's update."""
        ends = np.cumsum([entry.size for entry in self.entries])
        if np.shape(vector) != (ends[-1],):
            raise InputError(f"Expected a vector of {ends[-1]} entries, not {np.shape(vector)}.")
        parts = zip(self.entries, np.split(np.asarray(vector), ends[:-1]), strict=True)
        restored = {entry.key: entry.restore(part) for entry, part in parts}
        return list(restored.values()) if self.layered else restored.get(None, restored)


def stack_updates(updates: Any, names: Sequence[str] | None = None) -> Stacked:
    """Check the clients' updates and lay them out as rows. Messages call the clients `names`."""
    is_array = isinstance(updates, np.ndarray) or _is_tensor(updates)
    if is_array and updates.ndim != 2:
        raise InputError(f"The updates have shape {tuple(updates.shape)}. {_FORMS}")
    if not is_array and (not isinstance(updates, Sequence) or isinstance(updates, str | bytes)):
        raise InputError(f"The updates are of type {type(updates).__name__}. {_FORMS}")
    if len(updates) == 0:
        raise InputError(f"There are no clients. {_FORMS}")
    names = names or [f"client {index}" for index in range(len(updates))]
    stacked = _stack_array(updates) if is_array else _stack_list(updates, names)
    if stacked.matrix.size == 0:
        raise InputError(f"The updates have no entries. {_FORMS}")
    _check_finite(stacked, names)
    return stacked


def check_weights(weights: Any, clients: int) -> Floats:
    """The (clients,) sample counts as float64, or ones for None."""
    if weights is None:
        return np.ones(clients)
    counts = as_numbers(weights, "the weights").astype(np.float64)
    if counts.shape != (clients,):
        raise InputError(
            f"The weights have shape {counts.shape}. Give one for each of the {clients} clients."
        )
    for client in np.flatnonzero(~((counts >= 0) & (counts <= MAX_WEIGHT))):
        raise InputError(
            f"The weight of client {client} is {counts[client]:g}. "
            f"Weights are sample counts, from 0 to {MAX_WEIGHT:g}."
        )
    if not counts.any():
        raise InputError("The weights are all zero. At least one client needs a positive weight.")
    return counts


def check_same_shapes(clients: Sequence[Shapes], names: Sequence[str]) -> None:
    """Require every client to have the first one's keys and shapes, in any order."""
    first = clients[0]
    for name, shapes in zip(names, clients, strict=True):
        if (None in shapes) != (None in first):
            raise InputError(f"Only one of {names[0]} and {name} is one array. Use one form.")
        for key in (*first, *shapes):
            if key not in first or key not in shapes:
                having, lacking = (names[0], name) if key in first else (name, names[0])
                raise InputError(
                    f"The keys differ: {having} has {key!r} and {lacking} does not. "
                    "All clients must send the same model."
                )
            if shapes[key] != first[key]:
                raise InputError(
                    f"The updates are ragged: {_place(name, key)} has shape {shapes[key]} and "
                    f"{_place(names[0], key)} has {first[key]}. All clients must send one shape."
                )


def _stack_array(updates: Any) -> Stacked:
    values = as_numbers(updates, "the updates")
    matrix = values.astype(_precision([values]), copy=False)
    return Stacked(matrix, None, (_describe(None, updates[0], values[0]),))


def _stack_list(updates: Sequence[Any], names: Sequence[str]) -> Stacked:
    given = [_by_key(update, name) for update, name in zip(updates, names, strict=True)]
    clients = [
        {key: as_numbers(value, _place(name, key)) for key, value in update.items()}
        for name, update in zip(names, given, strict=True)
    ]
    if None in clients[0] and clients[0][None].ndim != 1:
        raise InputError(
            f"The update of {names[0]} has shape {clients[0][None].shape}, not (d,). {_FORMS}"
        )
    check_same_shapes([{key: a.shape for key, a in client.items()} for client in clients], names)
    entries = tuple(
        # One client that wrote 0 for 0.0 must not make the others' floats be rounded.
        next(
            (
                _describe(key, update[key], client[key])
                for update, client in zip(given, clients, strict=True)
                if client[key].dtype.kind == "f"
            ),
            _describe(key, given[0][key], clients[0][key]),
        )
        for key in clients[0]
    )
    sizes = [entry.size for entry in entries]
    dtype = _precision([array for client in clients for array in client.values()])
    matrix = np.empty((len(clients), sum(sizes)), dtype)
    if entries:
        for row, client in zip(matrix, clients, strict=True):
            np.concatenate([client[entry.key].ravel() for entry in entries], out=row)
    whole = [entry.whole and entry.key is not None for entry in entries]
    layered = not isinstance(updates[0], Mapping) and None not in given[0]
    return Stacked(matrix, np.repeat(whole, sizes) if any(whole) else None, entries, layered)


def _by_key(update: Any, name: str) -> Mapping[Any, Any]:
    if isinstance(update, Mapping):
        return update
    if not isinstance(update, list | tuple) or not any(map(_has_axes, update)):
        return {None: update}
    # NumPy's scalars pass, as BatchNorm's counter is one, unless this is an (update, count) pair.
    paired = len(update) == 2 and isinstance(update[1], np.integer)
    if paired or any(type(layer) in (int, float) for layer in update):
        raise InputError(
            f"The update of {name} has a plain number beside its arrays. Give the layers alone, "
            "and pass sample counts as weights."
        )
    return dict(enumerate(update))


def _has_axes(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _is_tensor(value: Any) -> bool:
    # Nobody holds a tensor without having imported torch, which takes seconds.
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def as_numbers(value: Any, place: str) -> NDArray[Any]:
    if value is None:
        raise InputError(f"{place} {NO_GRADIENT}, or leave it out.")
    try:
        if _is_tensor(value):
            value = value.dequantize() if value.is_quantized else value.detach().to_dense()
            # numpy has no bfloat16 or float8.
            narrow = value.is_floating_point() and value.element_size() < 4
            value = (value.float() if narrow else value).numpy(force=True)
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"Cannot read {place} as an array of numbers: {error}") from error
    if array.dtype.kind not in "fiub":
        raise InputError(f"Found {array.dtype} values in {place}. Only real numbers can be used.")
    return array


def _describe(key: Any, given: Any, values: NDArray[Any]) -> _Entry:
    whole = values.dtype.kind != "f"
    if _is_tensor(given):
        dtype = sys.modules["torch"].float32 if given.is_quantized else given.dtype
        return _Entry(key, values.shape, dtype, given.device, whole)
    return _Entry(key, values.shape, values.dtype.newbyteorder("="), None, whole)


def _precision(arrays: Sequence[NDArray[Any]]) -> type[np.floating[Any]]:
    """float32 if it holds every value exactly, so that a step counter does not double the size."""
    floats = [array.itemsize for array in arrays if array.dtype.kind == "f"]
    exact = 0 < max(floats, default=0) <= 4 and all(
        int(array.min(initial=0)) >= -(2**24) and int(array.max(initial=0)) <= 2**24
        for array in arrays
        if array.dtype.kind in "iu"
    )
    return np.float32 if exact else np.float64


def _round_into_range(values: Floats, dtype: str) -> Floats:
    """Round and saturate: a noisy mean of -1 must not wrap round to 255, or become True."""
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    # The largest 64-bit integers round up as floats, out of the type's range.
    ceiling = float(high) if float(high) <= high else np.nextafter(float(high), 0)
    rounded: Floats = np.clip(np.rint(values.astype(np.float64)), float(low), ceiling)
    return rounded


def _check_finite(stacked: Stacked, names: Sequence[str]) -> None:
    # A NaN or an infinity shows in the extremes, which need no second matrix.
    lows, highs = stacked.matrix.min(axis=1), stacked.matrix.max(axis=1)
    for client in np.flatnonzero(~(np.isfinite(lows) & np.isfinite(highs))):
        row = stacked.matrix[client]
        index = int(np.argmin(np.isfinite(row)))
        value = "NaN" if np.isnan(row[index]) else row[index]
        for entry in stacked.entries:
            if index < entry.size:
                raise InputError(
                    f"Entry {index} of {_place(names[int(client)], entry.key)} is {value}. "
                    "Updates must be finite: leave out a client whose training diverged."
                )
            index -= entry.size


def _place(name: str, key: Any) -> str:
    if isinstance(key, int):
        return f"layer {key} of {name}"
    return name if key is None else f"{key!r} of {name}"
