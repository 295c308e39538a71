"""A run's folder: a manifest of the planned cells, one file per finished cell, and the report."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from secagg_bench.base.atomic import OWNER_ONLY, replacing
from secagg_bench.base.cache import UNREADABLE, Arrays, read_arrays, write_arrays
from secagg_bench.base.dotted import flatten
from secagg_bench.base.errors import InputError
from secagg_bench.results import migration
from secagg_bench.results.measured import WITHHELD, Measured
from secagg_bench.results.migration import FORMAT_VERSION
from secagg_bench.results.provenance import machine, versions

TITLE = "Aggregation schemes under attack"
NAMED = ("scheme", "attack", "workload", "measure")
MANIFEST, TABLE, LEDGER = "manifest.json", "results.csv", ".written.json"
ALWAYS_WRITTEN = (MANIFEST, TABLE, "report.html", "report.md")
REPORT_FOLDERS = ("figures", "tables")


@dataclass(frozen=True)
class Entry:
    """A planned cell."""

    key: str
    part: str
    config: dict[str, Any]  # resolved
    overridden: list[str]  # the dotted keys that the command line or the experiment set
    swept: list[str]  # those of them that took several values
    inputs: str = ""  # a digest of the files and code behind it
    control: bool = False  # the study compares the other cells with it
    reading: Sequence[str] = ()  # what was read from the user's files as what
    columns: Sequence[dict[str, Any]] = ()  # that a plug-in score declares
    about: Mapping[str, str] = field(default_factory=dict)  # its scheme and attack, in words
    labels: Mapping[str, str] = field(default_factory=dict)  # that their options declare, by key
    private: bool = False  # its data is the user's own


@dataclass(frozen=True)
class Manifest:
    title: str
    layout: str  # which report to write
    commands: list[str]  # that reproduce the run
    cells: list[Entry]
    packages: dict[str, str] = field(default_factory=versions)
    machine: dict[str, Any] = field(default_factory=machine)
    format_version: int = FORMAT_VERSION
    show_records: bool | None = None  # None shows those of public data only
    own_grid: bool = True  # and not one of the built-in studies as it stands
    date: str = ""  # the ISO day on which it was last run, if that is known

    def shows(self, private: bool) -> bool:
        """Whether records may be written, of the user's own data or of public data."""
        return not private if self.show_records is None else self.show_records

    @property
    def withholds(self) -> bool:
        """Whether the records of any cell are kept out of the folder."""
        return not all(self.shows(entry.private) for entry in self.cells)

    @property
    def shows_private(self) -> bool:
        """Whether the folder may hold the user's records, so that nobody else may read it."""
        return bool(self.show_records) and any(entry.private for entry in self.cells)


@dataclass(frozen=True)
class Store:
    folder: Path

    @property
    def is_table_only(self) -> bool:
        """Whether it was committed or passed on with its results.csv but without its cells."""
        return (self.folder / TABLE).is_file() and not (self.folder / "cells").exists()

    def cell_path(self, key: str) -> Path:
        return self.folder / "cells" / f"{key}.npz"

    def save_cell(self, entry: Entry, trials: Sequence[Measured], shown: bool) -> None:
        if not shown:
            trials = [one.without_records() for one in trials]
        stored = {
            "format_version": FORMAT_VERSION,
            "private": entry.private,
            "trials": [{"row": one.row, "series": one.series} for one in trials],
        }
        _write_cell(self.cell_path(entry.key), stored, trials[0].gallery, entry.private and shown)

    def load_cell(self, entry: Entry) -> list[Measured] | None:
        """None if the cell is missing or damaged. Only the first trial has a gallery."""
        stored, gallery = _read_cell(self.cell_path(entry.key))
        if not stored:
            return None
        return [
            Measured(
                migration.row(one["row"], stored["format_version"], entry.config),
                one["series"],
                {} if number else gallery,
            )
            for number, one in enumerate(stored["trials"])
        ]

    def step_path(self, key: str) -> Path:
        """Where a running cell says what it is doing."""
        return self.cell_path(key).with_suffix(".step")

    def is_done(self, entry: Entry, shown: bool) -> bool:
        trials = self.load_cell(entry)
        if trials is None or (shown and WITHHELD in trials[0].series):
            return False
        return not has_failed(trials)

    def _guard_records(self, manifest: Manifest) -> None:
        """Close or remove the records that earlier runs left here, as `manifest` would."""
        planned = {entry.key: entry.private for entry in manifest.cells}
        unwanted, leftovers = {}, [*self.folder.glob("cells/*.partial")]
        for folder in (".", *REPORT_FOLDERS):
            leftovers += self.folder.glob(f"{folder}/.*.partial")
        for path in self.folder.glob("cells/*.npz"):
            stored, gallery = _read_cell(path)
            private = planned.get(path.stem, stored.get("private", True))
            if not stored:
                leftovers.append(path)  # a damaged cell may hold some too
            elif gallery and not manifest.shows(private):
                unwanted[path] = stored
            elif gallery and private:
                path.chmod(OWNER_ONLY)
        if unwanted or manifest.show_records is False:
            self._refuse_edited()
        if unwanted:
            self.write({}, prune=(".", *REPORT_FOLDERS))
        for path, stored in unwanted.items():
            stored["trials"][0]["series"][WITHHELD] = []
            _write_cell(path, stored, {})
        for path in leftovers if unwanted or manifest.withholds else ():
            path.unlink(missing_ok=True)

    def _refuse_edited(self) -> None:
        ledger = self._ledger()
        present = [name for name in ledger if (self.folder / name).exists()]
        if edited := [name for name in present if not self._is_ours(name, ledger)]:
            raise InputError(
                f"{self.folder} holds edited files that may show records: {', '.join(edited)}. "
                "Delete them or move them away, or add study.show_records=true."
            )

    @contextlib.contextmanager
    def holding(self, manifest: Manifest) -> Iterator[None]:
        """Make this the folder of the run in `manifest`, and keep other runs out meanwhile."""
        self._refuse_foreign(dict.fromkeys(ALWAYS_WRITTEN))
        self._refuse_only_copy(manifest)
        # Tables from Python have no command, so neither kind of run could bring the other back.
        if (self.folder / MANIFEST).exists() and (
            bool(self.load_manifest().commands) != bool(manifest.commands)
        ):
            self.refuse_other_run(manifest)
        (self.folder / "cells").mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(filelock.FileLock(self.folder / "cells/.lock", timeout=0))
            except filelock.Timeout:
                raise InputError(
                    f"Another run is writing to {self.folder}. Wait for it, or choose another out=."
                ) from None
            except NotImplementedError:  # some clusters' file systems have no locks
                pass
            self._guard_records(manifest)
            text = json.dumps(asdict(manifest), indent=1)
            self.write({MANIFEST: text.encode()}, private=manifest.shows_private)
            yield

    def refuse_other_run(self, manifest: Manifest) -> None:
        """Refuse to replace the report of finished cells that `manifest` does not hold."""
        if not (self.folder / MANIFEST).exists():
            return
        held, kept = self.load_manifest(), {entry.key for entry in manifest.cells}
        if any(one.key not in kept and self.cell_path(one.key).exists() for one in held.cells):
            raise InputError(
                f"{self.folder} holds the results of another run. Choose another out=, or delete "
                "that folder first."
            )

    def _refuse_only_copy(self, manifest: Manifest) -> None:
        """A report that was committed or passed on without its cells cannot be rebuilt."""
        if not (self.folder / "report.html").exists() or any(self.folder.glob("cells/*.npz")):
            return
        if (commands := self.load_manifest().commands) != manifest.commands:
            raise InputError(
                f"{self.folder} holds the only copy of the report of `{'; '.join(commands)}`. "
                "Choose another out=, or delete that folder first."
            )

    def load_manifest(self) -> Manifest:
        path = self.folder / MANIFEST
        if not path.is_file():
            raise InputError(f"{self.folder} has no {MANIFEST}. Name a folder that a run wrote.")
        try:
            stored = json.loads(path.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {stored['format_version']}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade secagg-bench."
                )
            stored = migration.manifest(stored)
            stored["cells"] = [_entry(cell) for cell in stored["cells"]]
            return Manifest(**stored)
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"{path} is damaged. Delete it and repeat the run's command: its cells are kept."
            ) from None

    def write(
        self, files: Mapping[str, bytes], prune: Sequence[str] = (), private: bool = False
    ) -> None:
        """Write files by relative path, and drop our own stale ones from the folders in `prune`."""
        self._refuse_foreign(files)
        ledger = self._ledger()
        fresh = {name: [_sha256(content)] for name, content in files.items()}
        # Old and new contents are both ours until the writing is over, whenever it is cut short.
        both = {name: ledger.get(name, []) + fresh[name] for name in fresh}
        self._save_ledger(ledger | both, private)
        for name, content in files.items():
            with replacing(self.folder / name, private) as file:
                file.write(content)
        for name in [name for name in ledger if name not in fresh]:
            if str(Path(name).parent) in prune and self._is_ours(name, ledger):
                (self.folder / name).unlink()
                del ledger[name]
        self._save_ledger(ledger | fresh, private)

    def _refuse_foreign(self, files: Mapping[str, bytes | None]) -> None:
        """Nothing is lost by writing a file over its equal, whoever wrote that."""
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file. Give out= a folder.")
        ledger = self._ledger()
        ledger |= {
            name: [*ledger.get(name, []), _sha256(content)]
            for name, content in files.items()
            if content is not None
        }
        present = [name for name in files if os.path.lexists(self.folder / name)]
        if foreign := [name for name in present if not self._is_ours(name, ledger)]:
            raise InputError(
                f"{self.folder} holds files that secagg-bench did not write, or that were edited "
                f"since: {', '.join(foreign)}. Move them away, or choose another out=."
            )

    def _is_ours(self, name: str, ledger: Mapping[str, list[str]]) -> bool:
        path = self.folder / name
        return path.is_file() and _sha256(path.read_bytes()) in ledger.get(name, [])

    def _ledger(self) -> dict[str, list[str]]:
        """The digests of the files that we wrote."""
        with contextlib.suppress(FileNotFoundError, TypeError, ValueError):
            return dict(json.loads((self.folder / LEDGER).read_bytes()))
        return {}

    def _save_ledger(self, ledger: Mapping[str, list[str]], private: bool) -> None:
        with replacing(self.folder / LEDGER, private) as file:
            file.write(json.dumps(ledger, indent=1, sort_keys=True).encode())


def _read_cell(path: Path) -> tuple[dict[str, Any], Arrays]:
    """Its JSON and its gallery, both empty if it is missing or damaged."""
    try:
        gallery = read_arrays(path)
        return json.loads(gallery.pop("trials").tobytes()), gallery
    except UNREADABLE:
        return {}, {}


def _write_cell(path: Path, stored: dict[str, Any], gallery: Arrays, private: bool = False) -> None:
    text = json.dumps(stored, default=np.generic.item)
    arrays = {"trials": np.frombuffer(text.encode(), np.uint8), **gallery}
    write_arrays(path, arrays, compress=True, private=private)


def _entry(stored: dict[str, Any]) -> Entry:
    for group in NAMED:
        stored["config"][group]["name"] = str(stored["config"][group]["name"])
    return Entry(**stored)


def is_control(config: Mapping[str, Any], control: str) -> bool:
    """Whether a cell has the `control` scheme. Under a robust rule it is judged."""
    settings = flatten(config)
    return (settings["scheme.name"], settings.get("scheme.rule", "mean")) == (control, "mean")


def readings(cells: Sequence[Entry]) -> list[str]:
    return list(dict.fromkeys(line for entry in cells for line in entry.reading))


def has_failed(trials: Sequence[Measured]) -> bool:
    return any(one.row["status"] == "failed" for one in trials)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
