"""One round of Flower's SecAgg+ in one process. protocol_flower.py runs this in Flower's Python.

Usage: flower_round.py JOB.npz RESULT.npz
"""

import copy
import logging
import sys
import time

import flwr
import numpy as np
from flwr.app import ConfigRecord, Context, RecordDict
from flwr.client import ClientApp, NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.common import ndarrays_to_parameters, parameters_to_ndarrays
from flwr.common.secure_aggregation.secaggplus_constants import RECORD_KEY_CONFIGS, Key, Stage
from flwr.compat.common import recorddict_compat
from flwr.server import LegacyContext
from flwr.server.compat.grid_client_proxy import GridClientProxy
from flwr.server.strategy import FedAvg
from flwr.server.workflow import SecAggPlusWorkflow, constant
from flwr.supercore.task_identity import TaskIdentity

RUN = 1
SERVER = 1
FIRST_NODE = 100


class FixedClient(NumPyClient):
    """Returns its update with weight 1, without training."""

    def __init__(self, update):
        self.update = update

    def fit(self, parameters, config):
        return [self.update], 1, {}


class LocalGrid:
    """Delivers messages by function call. Dropped nodes fall silent when their upload is due."""

    def __init__(self, updates, dropped):
        self.app = ClientApp(
            client_fn=lambda context: FixedClient(
                updates[context.node_id - FIRST_NODE]
            ).to_client(),
            mods=[secaggplus_mod],
        )
        self.contexts = {FIRST_NODE + i: new_context(FIRST_NODE + i) for i in range(len(updates))}
        self.dropped = {FIRST_NODE + int(client) for client in dropped}
        self.copy_seconds = 0.0

    def send_and_receive(self, messages, timeout=None):
        replies = []
        for message in messages:
            node = message.metadata.dst_node_id
            stage = message.content.config_records[RECORD_KEY_CONFIGS][Key.STAGE]
            if node in self.dropped and stage == Stage.COLLECT_MASKED_VECTORS:
                continue
            # Clients change the messages they get. The copy is ours, so Flower is not charged.
            start = time.process_time()
            delivered = copy.deepcopy(message)
            self.copy_seconds += time.process_time() - start
            replies.append(self.app(delivered, self.contexts[node]))
        return replies


def new_context(node):
    return Context(run_id=RUN, node_id=node, node_config={}, state=RecordDict(), run_config={})


def main(job_path, result_path):
    logging.getLogger("flwr").setLevel(logging.ERROR)
    TaskIdentity.task_id, TaskIdentity.run_id, TaskIdentity.node_id = 1, RUN, SERVER
    job = np.load(job_path)
    updates = job["updates"]
    grid = LocalGrid(updates, job["dropped"])
    context = LegacyContext(new_context(SERVER), strategy=FedAvg())
    for node in grid.contexts:
        context.client_manager.register(GridClientProxy(node, grid, RUN))
    state = context.state
    state[constant.MAIN_CONFIGS_RECORD] = ConfigRecord({constant.Key.CURRENT_ROUND: 1})
    state[constant.MAIN_PARAMS_RECORD] = recorddict_compat.parameters_to_arrayrecord(
        ndarrays_to_parameters([np.zeros(1, np.float32)]), keep_input=True
    )
    # Its default clip of 8 and 2^22 levels are ours too. All shares: the complete graph.
    workflow = SecAggPlusWorkflow(len(updates), int(job["threshold"]), max_weight=1)

    start = time.process_time()
    workflow(grid, context)
    seconds = time.process_time() - start - grid.copy_seconds

    result = recorddict_compat.arrayrecord_to_parameters(state[constant.MAIN_PARAMS_RECORD], True)
    (mean,) = parameters_to_ndarrays(result)
    np.savez(result_path, mean=mean, seconds=seconds, version=flwr.__version__)


if __name__ == "__main__":
    main(*sys.argv[1:])
