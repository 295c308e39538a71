"""Records one made-up round of five Flower clients into `recording`, with no ServerApp."""

from types import SimpleNamespace

import numpy as np
from flwr.common import Code, FitRes, Status, ndarrays_to_parameters
from flwr.server import SimpleClientManager
from flwr.server.strategy import FedAvg

from secagg_bench.flower import record

yours = FedAvg(min_fit_clients=0, min_evaluate_clients=0, min_available_clients=0)
strategy = record(yours, "recording")

rng = np.random.default_rng(0)
model = [rng.normal(0, 0.3, shape).astype("f4") for shape in ((10, 90), (10,))]
results = []
for node, count in enumerate((400, 500, 600, 700, 800)):
    trained = [layer + rng.normal(0, 0.01, layer.shape).astype("f4") for layer in model]
    result = FitRes(Status(Code.OK, ""), ndarrays_to_parameters(trained), count, {})
    results.append((SimpleNamespace(node_id=node), result))
strategy.configure_fit(1, ndarrays_to_parameters(model), SimpleClientManager())
strategy.aggregate_fit(1, results, [])
