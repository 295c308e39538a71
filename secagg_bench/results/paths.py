"""Files by their names alone, so that a run's folder does not tell where the user's data lies."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from typing import Any

from secagg_bench.base.dotted import leaves
from secagg_bench.results.store import Entry, Manifest

ROOTS = {"", "/"}


def folders_to_hide(manifest: Manifest) -> set[str]:
    """Those that hold the files named outside the working directory, if records are withheld."""
    if not manifest.withholds:
        return set()
    settings = {
        (key, value)
        for entry in manifest.cells
        for key, value in leaves(entry.config).items()
        if isinstance(value, str)
    }
    words = [word for line in manifest.commands for word in shlex.split(line)]
    others = [re.sub("^(out|--config-dir)=", "", word) for word in words]
    folders: set[str] = set()
    for text in (*others, *(value for _, value in settings)):
        if text.startswith(("/", "~", "../")):
            folder = os.path.dirname(re.split("[*?]", text)[0].rstrip("/"))  # noqa: PTH120
            whole = os.path.expanduser(folder)  # noqa: PTH111  as typed, which Path would tidy
            folders |= {folder, whole, os.path.realpath(whole)} if folder else set()
    # Files of one name keep as much of their paths as tells them apart.
    while True:
        names = Counter((key, shortened(value, folders)) for key, value in settings)
        alike = [value for key, value in settings if names[key, shortened(value, folders)] > 1]
        taken = {value.removesuffix(shortened(value, folders)).rstrip("/") for value in alike}
        if not taken & folders - ROOTS:
            return folders
        folders = folders - taken | set(map(os.path.dirname, taken))


def shortened(value: Any, folders: Collection[str]) -> Any:
    """Text, or plain values that hold text, with these folders taken off the front of paths."""
    if isinstance(value, Mapping):
        return {key: shortened(one, folders) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [shortened(one, folders) for one in value]
    if isinstance(value, str) and "/" in value:
        for folder in sorted(set(folders) - ROOTS, key=len, reverse=True):
            value = re.sub(rf"(?<![\w./~-]){re.escape(folder)}/+", "", value)
    return value


def without_folders(manifest: Manifest, folders: Collection[str]) -> Manifest:
    commands = [shlex.join(shortened(shlex.split(line), folders)) for line in manifest.commands]
    cells = [Entry(**shortened(asdict(entry), folders)) for entry in manifest.cells]
    return replace(manifest, commands=commands, cells=cells)
