"""The user's `--config-dir`, read as editors on any system save it."""

import io
import re
from pathlib import Path

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from secagg_bench import conf
from secagg_bench.base.errors import InputError

BUILT_IN = Path(conf.__file__).parent
# No-break spaces from web pages, in an indent or after `:` or `-`. YAML takes them as text.
PASTED = re.compile(r"(?<![^\r\n:-])[ \xa0]+")


class UserFolder(FileConfigSource):
    """Hydra's own source fails on UTF-16, and misses `# @package` after a byte-order mark."""

    @staticmethod
    def scheme() -> str:
        return "user"

    def load_config(self, config_path: str) -> ConfigResult:
        file = Path(self.path, self._normalize_file_name(config_path))
        raw = file.read_bytes()
        try:
            text = raw.decode(str(yaml.reader.Reader(raw).encoding)).removeprefix("\ufeff")
            text = PASTED.sub(lambda spaces: " " * len(spaces[0]), text)
            config = OmegaConf.load(io.StringIO(text, newline=None))
        except (UnicodeDecodeError, yaml.reader.ReaderError):
            raise InputError(f"{file} is not Unicode text. Save it as UTF-8.") from None
        except (yaml.YAMLError, OmegaConfBaseException, OSError) as error:
            cause = " ".join(str(error).replace('in "<file>", ', "at ").split())
            raise InputError(f"{file} is not valid YAML: {cause}") from None
        if not isinstance(config, DictConfig):
            raise InputError(f"{file} must hold lines of the form `key: value`.")
        header = self._get_header_dict(text.removeprefix("---"))
        if config_path.startswith("experiment/"):  # anywhere else its keys would be ignored
            header["package"] = header["package"] or "_global_"
        return ConfigResult(self.provider, self.full_path(), config, header)


def check_folder(folder: Path) -> None:
    """Name any file that Hydra would pass over without a word."""
    if not folder.is_dir():
        raise InputError(f"--config-dir {folder} is not a folder.")
    for group in {file.parent.relative_to(BUILT_IN) for file in BUILT_IN.rglob("*.yaml")}:
        for file in sorted((folder / group).glob("*.[yY]*[mM][lL]*")):
            if (BUILT_IN / group / file.name).exists():
                raise InputError(
                    f"{file} is hidden by the built-in config of that name. Rename it."
                )
            if group.name and re.search(r"(?!\.yaml$)(?i:\.ya?ml(\.txt)?)$", file.name):
                raise InputError(f"Hydra does not read {file}. Rename it to end in .yaml.")
