"""A round of 20 clients at d = 50,890 in each family, over secagg's.

Targets: at most 10 CPU seconds, and 60 with the proof.
"""

import numpy as np

import secagg_bench as sb

LIMITS = {
    "secagg": 10,
    "secagg_lasting_keys": 10,
    "light_secagg": 10,
    "ckks": 10,
    "two_server_verified": 60,
}


def main():
    updates = np.random.default_rng(0).normal(0, 0.01, (20, 50_890))
    costs = {}
    for name, limit in LIMITS.items():
        run = sb.load_scheme(name).start(seed=0)
        cost = min((run.aggregate(updates).cost for _ in range(3)), key=lambda one: one.seconds)
        base = costs.setdefault("secagg", cost)
        print(
            f"{name:20} {cost.seconds:5.2f} CPU s, {cost.seconds / base.seconds:5.1f} times; "
            f"{cost.uplink_bytes:9,.0f} B up, {cost.uplink_bytes / base.uplink_bytes:4.1f} times"
        )
        if cost.seconds > limit:
            raise SystemExit(f"{name} took more than {limit} CPU seconds.")


if __name__ == "__main__":
    main()
