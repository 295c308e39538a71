"""Runs of earlier formats, brought up to date as they are read. No other code knows those."""

from collections.abc import Collection, Mapping
from typing import Any

from secagg_bench.results.measured import Row
from secagg_bench.scoring.spent import with_spent_epsilon

FORMAT_VERSION = 3

# Format 1 knew images only, and tested them in one way.
_SHARES = (
    *("scored", "exact", "attributed", "attributed_chance", "identified"),
    *(f"identified_{control}" for control in ("chance", "honest", "plain", "ideal")),
)
# What the spent ε depends on, for a table that gives only names.
_BY_NAME: dict[str, dict[str, Any]] = {
    "curious_client": {"view": "client"},
    "secagg_dp": {"tolerated_colluders": 0},
    "ota_dp": {"tolerated_colluders": 0},
}
UNCHECKED = (
    "This run was stored before the model check and the same-sum game. Run it again before you "
    "rely on it."
)


def manifest(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format_version"] == FORMAT_VERSION:
        return stored
    for cell in stored["cells"]:
        workload = cell["config"]["workload"]
        built_in = workload.get("_target_", "").startswith("secagg_bench.")
        cell["private"] = workload.get("path") is not None or not built_in
        cell.setdefault("control", cell["config"]["scheme"]["name"] == "plain")
    # Showing records was the default, so it was a request only if the command made it.
    asked = any("study.show_records=true" in line for line in stored["commands"])
    shown = stored.get("show_records", True) and (asked or None)
    return stored | {"format_version": FORMAT_VERSION, "show_records": shown}


def table_format(columns: Collection[str]) -> int:
    """A results.csv shows its format in its columns."""
    return FORMAT_VERSION if "records_verdict" in columns else 2 if "model_check" in columns else 1


def row(stored: Row, version: int, config: Mapping[str, Any]) -> Row:
    """A trial's row, of the cell with this config."""
    if version == FORMAT_VERSION:
        return stored
    new = dict(stored)
    if version == 1:
        new |= {f"records_{one}": new[f"images_{one}"] for one in _SHARES if f"images_{one}" in new}
        new["warnings"] = UNCHECKED
    if "records_exact" in new:
        new["records_compared"] = new.get("records_scored") or new.get("images_scored")
    # Only these sentences told of an analysis that did not run.
    said = str(new.get("warnings"))
    unsought = new["reason"].startswith("No records were sought.") and "records_identified" in new
    if unsought or "Recovery failed" in said or "The membership test failed" in said:
        new["analysis_failed"] = 1
    if "no line-ups were scored" in said.lower():
        new["records_scored"] = 0
    scheme, attack = (
        {"_target_": ""} | _BY_NAME.get(config[group]["name"], {}) | config[group]
        for group in ("scheme", "attack")
    )
    return with_spent_epsilon(new, {"scheme": scheme, "attack": attack})
