"""Hydra's side of a run: the search path, composing a config, and plain words for its errors."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository
from hydra._internal.defaults_list import create_defaults_list
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from secagg_bench.base.checks import check_choice, suggest
from secagg_bench.base.errors import InputError, missing_extra
from secagg_bench.base.options import defaults_of, whole
from secagg_bench.cli.folder import UserFolder, check_folder
from secagg_bench.experiment.cell import GROUPS, SETTINGS, locate

# What a cell's results depend on, and what only steers the run.
CELL_KEYS = (*GROUPS, *SETTINGS, "device", "seed", "trials")
RUN_KEYS = ("experiment", "study", "out", "threads")
# The extra that brings each of Hydra's launchers.
EXTRAS = {"joblib": "joblib", "submitit_slurm": "slurm", "submitit_local": "slurm"}


class Configs:
    """The built-in configs, with the user's folder behind them."""

    def __init__(self, folder: Path | None) -> None:
        search_path = create_config_search_path("pkg://secagg_bench.conf")
        self._folder = folder
        self.import_paths = [str(Path.cwd())]
        if folder is not None:
            check_folder(folder)
            SourcesRegistry.instance().register(UserFolder)
            url = f"{UserFolder.scheme()}://{folder.resolve()}"
            search_path.prepend("command-line", url, anchor=SearchPathQuery(provider="schema"))
            self.import_paths.insert(0, str(folder.resolve()))
        make_importable(self.import_paths)
        setbase("1.3")
        GlobalHydra.instance().clear()
        hydra = Hydra.create_main_hydra2("secagg-bench", search_path)
        self.loader = cast(ConfigLoaderImpl, hydra.config_loader)
        self._files = CachingConfigRepository(self.loader.repository)
        self._plains: dict[tuple[str, ...], dict[str, Any]] = {}

    def choices(self, group: str) -> list[str]:
        return sorted(self._files.get_group_options(group, ObjectType.CONFIG))

    def check_choice(self, group: str, name: str) -> None:
        if name in self.choices(group):
            return
        if group == "hydra/launcher" and name in EXTRAS:
            raise missing_extra("That launcher", EXTRAS[name])
        for folder in filter(None, (self._folder, Path())):
            for file in (f"{name}.yaml", f"{group}/{name}.yaml", f"{group}s/{name}.yaml"):
                if os.path.isfile(folder / file):  # noqa: PTH113  Path raises on long names
                    raise InputError(
                        f"Unknown {group} {name!r}. To use {folder / file}, give --config-dir DIR "
                        f"and keep it as DIR/{group}/{name}.yaml."
                    )
        check_choice(group, name, self.choices(group))

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        """The whole config of a run, with Hydra's own keys."""
        with plain_errors():
            return self.loader.load_configuration("config", [*overrides], RunMode.RUN)

    def group(self, group: str, name: str, shared: Sequence[str] = ()) -> dict[str, Any]:
        """One option of a config group, unresolved."""
        self.check_choice(group, name)
        with plain_errors():
            file = self._files.load_config(f"{group}/{name}")
        # Nothing is composed into a file that stands alone, and most do.
        if file and not (shared or file.defaults_list or file.header["package"]):
            return cast(dict[str, Any], OmegaConf.to_container(file.config))
        return cast(dict[str, Any], self.choose(shared, {group: name}).get(group) or {})

    def choose(self, shared: Sequence[str], names: Mapping[str, str]) -> dict[str, Any]:
        """The unresolved config with these options of its groups, without Hydra's own keys.

        Each option is composed once, not once for each combination, unless it sets keys outside
        its own group.
        """
        base, overrides = self.plain(shared), [f"{one}={quote(names[one])}" for one in names]
        chosen = dict(base)
        for group, override in zip(names, overrides, strict=True):
            alone = self.plain([*shared, override])
            if alone | {group: None} != base | {group: None}:
                return self.plain([*shared, *overrides])
            chosen[group] = alone.get(group)
        return chosen

    def plain(self, overrides: Sequence[str]) -> dict[str, Any]:
        """`compose`, unresolved and without Hydra's own keys, which take most of its time.

        The result is shared: copy it before changing it.
        """
        if (key := tuple(overrides)) not in self._plains:
            with plain_errors():
                parsed = OverridesParser.create().parse_overrides([*key])
                found = create_defaults_list(self._files, "config", parsed, True, False)
                own = [one for one in found.defaults if str(one.package).split(".")[0] != "hydra"]
                config = self.loader._compose_config_from_defaults_list(own, self.loader.repository)
                self.loader._apply_overrides_to_config(found.config_overrides, config)
            del config["hydra"]
            self._plains[key] = cast(dict[str, Any], OmegaConf.to_container(config))
        return self._plains[key]


def quote(text: str) -> str:
    """`text` as a literal in Hydra's override grammar, free of interpolation."""
    escaped = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(escaped, Quote.single).with_quotes()


def make_importable(paths: Sequence[str]) -> None:
    """A console script does not import from the working directory, where plug-ins live."""
    sys.path.extend(path for path in paths if path not in sys.path)


def cell_config(
    chosen: dict[str, Any], names: Mapping[str, str], options: Mapping[str, Any]
) -> dict[str, Any]:
    """What a cell's results depend on, as plain values, with these dotted `options` set."""
    for key in chosen:
        if key not in CELL_KEYS + RUN_KEYS:
            raise InputError(f"Unknown key {key!r}. {suggest(str(key), CELL_KEYS + RUN_KEYS)}")
    with plain_errors():
        config = OmegaConf.create(chosen | {"study": None})
        for key, value in options.items():
            OmegaConf.update(config, key, value, force_add=True)
        plain = OmegaConf.to_container(with_defaults(config), resolve=True, throw_on_missing=True)
    cell: dict[str, Any] = {key: cast(dict[str, Any], plain).get(key) for key in CELL_KEYS}
    for group in GROUPS:
        cell[group]["name"] = str(cell[group].get("name") or names[group])
    return cell | {key: whole(cell[key]) for key in ("seed", "trials")}


def with_defaults(config: DictConfig) -> DictConfig:
    """Add the options that only the classes declare, for interpolations and the run's record."""
    with open_dict(config):
        for key in (*GROUPS, *SETTINGS):
            if not isinstance(options := config.get(key), DictConfig):
                raise InputError(f"{key} is a group of options. Set {key}.OPTION=VALUE.")
            kind = SETTINGS.get(key) or locate(key, cast(Mapping[str, Any], options))
            _fill(options, defaults_of(kind))
    return config


def _fill(options: DictConfig, defaults: Mapping[str, Any]) -> None:
    given = set(options.keys())
    for key, default in defaults.items():
        if isinstance(default, dict):
            if isinstance(options.setdefault(key, {}), DictConfig | dict):
                _fill(options[key], default)
        elif key not in given and isinstance(default, bool | int | float | str | None):
            options[key] = default


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} must be given. Add {error.full_key}=VALUE.") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        missing = error.missing_cfg_file if isinstance(error, MissingConfigException) else None
        if (name := str(missing).removeprefix("hydra/launcher/")) in EXTRAS:
            raise missing_extra("That launcher", EXTRAS[name]) from None
        said = re.split(r"\n\n|\nTo append|\n +reference_type|\n +object_type", str(error).strip())
        cause = str(error.__cause__ or "").partition("\n")[0]
        raise InputError(" ".join(f"{said[0]} {cause}".split())) from None
