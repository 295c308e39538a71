"""Stored runs with a made-up cell of each kind."""

from secagg_bench.results.measured import Measured
from secagg_bench.results.store import Entry, Manifest
from secagg_bench.results.table import StoredRun

HELD = {
    "status": "ok",
    "reason": "",
    "model_check": "passed",
    "same_sum_game": "not won",
    "client_nmse_db": 0,
    "client_exposure_db": 10,
    "client_nmse_worst_plain_db": -200,
    "attacker_mean_nmse_db": -60,
    "mean_nmse_db": -60,
    "uplink_bytes": 100,
    "clients": 5,
}
EXPOSED = HELD | {"client_exposure_db": -50, "client_sent_nmse_worst_db": -60}
MORE = HELD | {"same_sum_advantage": 0.2, "same_sum_game": "swap"}
SCORED = {
    "records_scored": 80,
    "records_identified": 0,
    "records_identified_chance": 0,
    "records_identified_honest": 1,
    "records_identified_plain": 1,
}
UNATTACKED = {"status": "ok", "reason": "", "mean_nmse_db": -60}
GUARANTEE = {"records_identified_bound": 0.1, "epsilon": 4, "epsilon_analytic": 4}
PRIVATE = HELD | SCORED | GUARANTEE | {"attacker_mean_nmse_db": 0}
CELLS = {
    "control": [EXPOSED | {"energy": 1}] * 3,
    "data": [EXPOSED | {"records_exact": 0.5, "records_scored": 20}] * 3,
    "update": [EXPOSED] * 3,
    "more": [MORE | {"records_identified_bound": 0.4}] * 3,
    "limited": [MORE | SCORED | {"records_identified_bound": 0.1}] * 3,
    "private": [PRIVATE] * 3,
    "unproved": [HELD | SCORED | {"attacker_mean_nmse_db": 0}] * 3,
    "overspent": [PRIVATE, PRIVATE, PRIVATE | {"epsilon": 5.98, "epsilon_analytic": 5.98}],
    "identified": [HELD | SCORED | {"records_identified": 0.9}] * 3,
    "copied": [HELD | SCORED | {"records_identified": 0.9, "records_exact": 0.1}] * 3,
    "unscored": [HELD | {"records_scored": 0, "warnings": "Too few decoys."}] * 3,
    "few": [HELD | SCORED | {"records_scored": 1, "records_identified": 1}] * 3,
    "crashed": [HELD | SCORED | {"analysis_failed": 1}] * 3,
    "trained": [HELD | SCORED | {"accuracy": 0.9, "records_identified": 0.9}] * 3,
    "audited": [UNATTACKED | {"epsilon_lower": 1, "epsilon_analytic": 4}],
    "refuted": [UNATTACKED | {"epsilon_lower": 5, "epsilon_analytic": 4}],
    "unjudged": [UNATTACKED] * 3,
    "unbounded": [MORE] * 3,
    "doubtful": [HELD | {"model_check": "Wrong."}] * 3,
    "mean": [HELD | {"mean_nmse_db": error} for error in (-70, -60, -50)],
    "nothing": [HELD | {"attacker_mean_nmse_db": 0}] * 3,
    "unchecked": [HELD | {"model_check": None, "same_sum_game": None}] * 3,
    "aborted": [HELD, HELD, HELD | {"status": "aborted", "reason": "Too few."}],
    "failed": [HELD, HELD, {"status": "failed", "reason": "It broke."}],
    "inapplicable": [{"status": "not_applicable", "reason": "No model."}] * 3,
    "unattacked": [UNATTACKED] * 3,
    "missing": None,
}


def entry(key, scheme, attack):
    names = {"scheme": scheme, "attack": attack, "workload": "file", "measure": "leakage"}
    config = {group: {"name": name} for group, name in names.items()}
    return Entry(key, "grid", config, [], [], control=scheme == "control")


def run_of(*kinds):
    """Each cell's scheme is named after its kind."""
    cells = [entry(one, one, "none" if one == "unattacked" else "curious_server") for one in kinds]
    trials = {kind: [*map(Measured, CELLS[kind])] for kind in kinds if CELLS[kind]}
    return StoredRun(Manifest("Title", "comparison", ["secagg-bench"], cells), trials)
