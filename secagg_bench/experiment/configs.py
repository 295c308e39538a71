"""Hydra's side of a run: the search path, composing a config, and plain words for its errors."""

import contextlib
import functools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import yaml
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.errors import HydraException
from hydra.types import RunMode
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from secagg_bench import conf
from secagg_bench.checks import check_choice, suggest
from secagg_bench.errors import InputError
from secagg_bench.experiment.cell import GROUPS

BUILT_IN = Path(conf.__file__).parent
# What a cell's results depend on, and what only steers the run.
CELL_KEYS = (*GROUPS, "dropout", "federation", "device", "seed", "trials")
RUN_KEYS = ("experiment", "study", "out", "threads")


class Configs:
    """The built-in configs, with the user's folder behind them."""

    def __init__(self, folder: Path | None) -> None:
        search_path = create_config_search_path("pkg://secagg_bench.conf")
        self.import_paths = [str(Path.cwd())]
        if folder is not None:
            _check_folder(folder)
            search_path.append("command-line", f"file://{folder.resolve()}")
            self.import_paths.append(str(folder.resolve()))
        make_importable(self.import_paths)
        setbase("1.3")
        GlobalHydra.instance().clear()
        self._hydra = Hydra.create_main_hydra2("secagg-bench", search_path)
        self.loader = self._hydra.config_loader

    def choices(self, group: str) -> list[str]:
        return sorted(self.loader.get_group_options(group, ObjectType.CONFIG))

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        with plain_errors():
            return self.loader.load_configuration("config", list(overrides), RunMode.RUN)

    @functools.cache  # noqa: B019  a process has one instance
    def group(self, group: str, name: str) -> dict[str, Any]:
        """One option of a config group, unresolved."""
        check_choice(group, name, self.choices(group))
        return cast(
            dict[str, Any], OmegaConf.to_container(self.compose([f"{group}={name}"])[group])
        )


def make_importable(paths: Sequence[str]) -> None:
    """A console script does not import from the working directory, where plug-ins live."""
    sys.path.extend(path for path in paths if path not in sys.path)


def cell_config(config: DictConfig) -> dict[str, Any]:
    """What a cell's results depend on, as plain values, each group with its name."""
    for key in config:
        if key not in (*CELL_KEYS, *RUN_KEYS, "hydra"):
            raise InputError(f"Unknown key {key!r}. {suggest(str(key), CELL_KEYS + RUN_KEYS)}")
    with plain_errors():
        picked = OmegaConf.masked_copy(config, list(CELL_KEYS))
        plain = OmegaConf.to_container(picked, resolve=True, throw_on_missing=True)
    cell = cast(dict[str, Any], plain)
    for key in (*GROUPS, "dropout", "federation"):
        if not isinstance(cell.get(key), dict):
            raise InputError(f"{key} is a group of options. Set {key}.OPTION=VALUE.")
    for group in GROUPS:
        cell[group]["name"] = str(cell[group].get("name") or config.hydra.runtime.choices[group])
    for key in ("seed", "trials"):
        if isinstance(cell[key], float) and cell[key].is_integer():
            cell[key] = int(cell[key])
    return cell


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} must be given. Add {error.full_key}=VALUE.") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        lines = str(error).strip().split("\n\n")[0].splitlines()
        raise InputError(" ".join(map(str.strip, lines)) or repr(error.__cause__)) from None


def _check_folder(folder: Path) -> None:
    """Name the file that Hydra would fail on with a traceback, or misread without a word."""
    if not folder.is_dir():
        raise InputError(f"--config-dir {folder} is not a folder.")
    for group in (*GROUPS, "experiment", "hydra/launcher"):
        for file in sorted((folder / group).glob("*.y*ml")):
            if file.suffix == ".yml":
                raise InputError(f"Hydra does not read {file}. Rename it to end in .yaml.")
            if (BUILT_IN / group / file.name).exists():
                raise InputError(
                    f"{file} is hidden by the built-in config of that name. Rename it."
                )
            _check_file(file)


def _check_file(file: Path) -> None:
    try:
        text = file.read_text(encoding="utf-8")
        content = yaml.safe_load(text)
    except (UnicodeDecodeError, yaml.reader.ReaderError):
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    if text.startswith("\ufeff") and "@package" in text:
        raise InputError(
            f"{file} starts with a byte-order mark, which hides its `# @package` line from Hydra. "
            "Save it as UTF-8 without one."
        )
    if not isinstance(content, dict):
        raise InputError(f"{file} must hold lines of the form `key: value`.")
