"""From updates in memory to a report, as in a notebook. It writes to runs/notebook."""

import numpy as np
from jammed import Jammed

import secagg_bench as sb

# Stand-ins for your own updates: 8 clients that move the same 40 of 1,000 weights.
rng = np.random.default_rng(0)
updates = np.zeros((8, 1000))
updates[:, :40] = rng.normal(0, 0.1, 40) + rng.normal(0, 0.1, (8, 40))

# Objects of one class that differ in an option make a sweep, here of scheme.jamming.
schemes = ["secagg", *(Jammed(jamming=jamming) for jamming in (0.01, 0.1, 1.0))]
table = sb.evaluate(schemes, ["eavesdropper_array"], updates=updates, trials=3)

columns = ["mean_nmse_db", "client_sent_nmse_db"]
print(table.groupby(["scheme", "scheme.jamming"], dropna=False)[columns].mean().round(1))
print(sb.write_report(table, "runs/notebook", title="Does jamming hide a client?"))
