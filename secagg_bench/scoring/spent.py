"""The ε that a trial spent against its adversary, from its row."""

import math
from collections.abc import Mapping
from typing import Any

# A row has one of these if an adversary was scored.
ATTACKED = (
    *("records_identified_bound", "client_nmse_db", "attacker_mean_nmse_db"),
    *("epsilon_lower", "attacker_mse_db", "probes"),
)
ROUNDING = 1e-6  # of the accountant, which finds the noise for a target by a search
STORED_CHANCE = 0.01  # of a line-up in formats 1 and 2


def spent_epsilon(row: Mapping[str, Any]) -> float | None:
    """The largest of `epsilon_target`, the accountant's ε and the audit's; None without a target.

    It is infinite if the accountant bounds nothing for the row's adversary.
    """
    if (target := _number(row, "epsilon_target")) is None:
        return None
    found = [_number(row, "epsilon"), _number(row, "epsilon_analytic")]
    if found[-1] is None and any(_number(row, name) is not None for name in ATTACKED):
        return math.inf
    # An audit at a smaller δ may rightly show more.
    if (_number(row, "audit_delta") or 0) >= (_number(row, "dp_delta") or 0):
        found.append(_number(row, "epsilon_lower"))
    return max((one for one in found if one and one > target * (1 + ROUNDING)), default=target)


def with_spent_epsilon(row: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    """A row of format 1 or 2, whose `epsilon` was the target, in today's terms.

    `config` is its cell's, as the manifest nests it. Any other row comes back as it is.
    """
    scheme, attack, row = config["scheme"], config["attack"], dict(row)
    target = _number(row, "epsilon") or ("dp_delta" in scheme and _number(scheme, "epsilon"))
    if not target or "epsilon_target" in row or row.get("status") not in ("ok", "aborted"):
        return row
    client = attack.get("view") == "client" or attack["_target_"].endswith(".CuriousClient")
    shares = _number(row, "contributors") or _number(row, "clients") or 1
    if client and "tolerated_colluders" in scheme and shares > 1:
        row |= _without_own_share(row, shares / (shares - 1))
    row["epsilon_target"] = target
    return row | {"epsilon": spent_epsilon({"dp_delta": scheme.get("dp_delta")} | row)}


def _without_own_share(row: Mapping[str, Any], gain: float) -> dict[str, float]:
    """Those runs counted a client's own noise against it. It had `gain` times the information.

    ε grows at most in proportion, and so does the logarithm of the limit over chance.
    """
    mended = {}
    if (epsilon := _number(row, "epsilon_analytic")) is not None:
        mended["epsilon_analytic"] = gain * epsilon
    if (limit := _number(row, "records_identified_bound")) is not None:
        mended["records_identified_bound"] = min(STORED_CHANCE * (limit / STORED_CHANCE) ** gain, 1)
    return mended


def _number(row: Mapping[str, Any], name: str) -> float | None:
    value = row.get(name)
    return None if value is None or math.isnan(value) else float(value)
