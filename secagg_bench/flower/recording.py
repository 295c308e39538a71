"""Saving what a Flower strategy sends and receives. It needs no import of flwr."""

import csv
import os
from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

from secagg_bench.base.errors import InputError

Strategy = TypeVar("Strategy")
Model = Mapping[str, NDArray[Any]]
Upload = tuple[Model, float]  # a client's weights, and its sample count


def record(strategy: Strategy, folder: str | os.PathLike[str]) -> Strategy:
    """Make `strategy`, of the strategy API or the Message API, save its run in `folder`.

    Each round gets a folder with the global model, the clients' weights and their sample counts.
    Under SecAgg+ a strategy sees only copies of the mean, so only the global models are saved.
    Updates give records away, so only the folder's owner can read it.
    """
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(
            f"{folder} is not an empty folder, and two runs would mix. Remove it, or name another."
        )
    if hasattr(strategy, "aggregate_train"):
        _tap_messages(strategy, folder)
    elif hasattr(strategy, "aggregate_fit"):
        _tap_results(strategy, folder)
    else:
        raise InputError(f"record needs a Flower strategy, such as FedAvg(), not {strategy!r}.")
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    return strategy


def _tap_results(strategy: Any, folder: Path) -> None:
    configure, aggregate = strategy.configure_fit, strategy.aggregate_fit

    def configure_fit(server_round: int, parameters: Any, client_manager: Any) -> Any:
        _save(_numbered(parameters), _round(folder, server_round) / "global.safetensors")
        return configure(server_round, parameters, client_manager)

    def aggregate_fit(server_round: int, results: Sequence[Any], failures: Any) -> Any:
        uploads = {
            client.node_id: (_numbered(result.parameters), result.num_examples)
            for client, result in results
        }
        _save_uploads(uploads, _round(folder, server_round))
        parameters, metrics = aggregate(server_round, results, failures)
        if parameters is not None:
            _save(_numbered(parameters), folder / "final.safetensors")
        return parameters, metrics

    strategy.configure_fit, strategy.aggregate_fit = configure_fit, aggregate_fit


def _tap_messages(strategy: Any, folder: Path) -> None:
    configure, aggregate = strategy.configure_train, strategy.aggregate_train

    def configure_train(server_round: int, arrays: Any, config: Any, grid: Any) -> Any:
        _save(_named(arrays), _round(folder, server_round) / "global.safetensors")
        return configure(server_round, arrays, config, grid)

    def aggregate_train(server_round: int, replies: Iterable[Any]) -> Any:
        replies = list(replies)
        uploads = {
            reply.metadata.src_node_id: _upload(reply.content, _weight_key(strategy))
            for reply in replies
            if not reply.has_error()
        }
        _save_uploads(uploads, _round(folder, server_round))
        arrays, metrics = aggregate(server_round, replies)
        if arrays is not None:
            _save(_named(arrays), folder / "final.safetensors")
        return arrays, metrics

    strategy.configure_train, strategy.aggregate_train = configure_train, aggregate_train


def _weight_key(strategy: Any) -> str:
    """The metric by which it weighs clients. Flower's DP wrappers keep theirs as `strategy`."""
    if hasattr(strategy, "strategy"):
        return _weight_key(strategy.strategy)
    return str(getattr(strategy, "weighted_by_key", "num-examples"))


def _upload(content: Any, key: str) -> Upload:
    counts = [metrics[key] for metrics in content.metric_records.values() if key in metrics]
    if len(counts) != 1 or len(content.array_records) != 1:
        raise InputError(f"To be recorded, a reply needs one ArrayRecord and one metric {key!r}.")
    (arrays,) = content.array_records.values()
    return _named(arrays), counts[0]


def _named(arrays: Any) -> Model:
    """A record that was made from a list has its places for keys, which must sort as numbers."""
    return {
        f"{int(name):05d}" if name.isdecimal() else name: array.numpy()
        for name, array in arrays.items()
    }


def _numbered(parameters: Any) -> Model:
    return {f"{at:05d}": np.load(BytesIO(data)) for at, data in enumerate(parameters.tensors)}


def _round(folder: Path, number: int) -> Path:
    (path := folder / f"round_{number:04d}").mkdir(exist_ok=True)
    return path


def _save(model: Model, path: Path) -> None:
    save_file({name: np.asarray(array, order="C") for name, array in model.items()}, path)


def _save_uploads(uploads: Mapping[int, Upload], folder: Path) -> None:
    models = [model for model, _ in uploads.values()]
    if all(np.array_equal(one[name], models[0].get(name, ())) for one in models for name in one):
        return
    with (folder / "counts.csv").open("w", newline="", encoding="utf-8") as file:
        counts = csv.writer(file)
        counts.writerow(["client", "count"])
        for node, (model, count) in sorted(uploads.items()):
            _save(model, folder / f"client_{node}.safetensors")
            counts.writerow([f"client_{node}", count])
