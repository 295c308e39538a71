"""The masking protocol and one attack on it, without the rest of the toolkit.

The server calls client 0 dropped, and keeps its upload. With no self mask, the others' shares then
unmask that upload.
"""

import numpy as np

from secagg_bench.attacks.wire.late_client import late_client
from secagg_bench.attacks.wire.unmask import unmask
from secagg_bench.protocol import Parameters, run_round

parameters = Parameters(clients=3, length=2, modulus_bits=8, threshold=2, self_mask=False)
record = run_round(parameters, lambda i: np.array([i, 7]), stand_in=late_client(0), seed=0)
sums = [part.clients for part in unmask(record.wire, record.loot)]
print(sums, record.costs.by_stage())
