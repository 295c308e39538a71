"""`record` in Flower's own simulation. Clients run in this process, in place of Ray's workers."""

import copy
import os
import sys
import types

import numpy as np
import pytest
from safetensors.numpy import load_file

import secagg_bench as sb
from secagg_bench.flower import record
from secagg_bench.workloads.file import FileWorkload

pytest.importorskip("flwr", reason="needs the extra `flower`")

from flwr.app import Array, ArrayRecord, Message, MetricRecord, RecordDict
from flwr.client import ClientApp, NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.common import ndarrays_to_parameters
from flwr.server import LegacyContext, ServerApp, ServerConfig
from flwr.server.strategy import FedAvg
from flwr.server.superlink.fleet.vce import backend
from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow
from flwr.serverapp import strategy as messaging
from flwr.simulation.run_simulation import run_simulation

pytestmark = pytest.mark.slow
CLIENTS, ROUNDS = 3, 2
START = [np.full(3, layer / 10, "f4") for layer in range(11)]  # so that 10 must sort after 2
CHANGES = np.random.default_rng(0).normal(0, 0.1, (CLIENTS, 11, 3)).astype("f4")
COUNTS = [100, 200, 700]
MEAN = np.average(CHANGES, axis=0, weights=COUNTS)


class InProcess(backend.Backend):
    num_workers = 1

    def build(self, app_fn):
        self.app = app_fn()

    def is_worker_idle(self):
        return True

    def terminate(self):
        pass

    def process_message(self, message, context):
        message = copy.deepcopy(message)  # as sending it to a worker would
        return self.app(message=message, context=context), context


@pytest.fixture
def simulate(monkeypatch, tmp_path):
    module = types.SimpleNamespace(RayBackend=InProcess)
    monkeypatch.setitem(sys.modules, f"{backend.__name__}.raybackend", module)
    monkeypatch.setenv("FLWR_HOME", str(tmp_path / "flwr"))

    def run(main, client_app):
        server_app = ServerApp()
        server_app.main()(main)
        run_simulation(server_app, client_app, CLIENTS, backend_name="in process")

    return run


class Client(NumPyClient):
    def __init__(self, context):
        self.number = context.node_config["partition-id"]

    def fit(self, parameters, config):
        return list(parameters + CHANGES[self.number]), COUNTS[self.number], {}


def with_strategy(simulate, folder, masked=False):
    def main(grid, context):
        strategy = FedAvg(
            fraction_evaluate=0,
            min_fit_clients=CLIENTS,
            min_available_clients=CLIENTS,
            initial_parameters=ndarrays_to_parameters(START),
        )
        context = LegacyContext(context, ServerConfig(ROUNDS), record(strategy, folder))
        DefaultWorkflow(SecAggPlusWorkflow(1.0, 2) if masked else None)(grid, context)

    mods = [secaggplus_mod] if masked else []
    simulate(main, ClientApp(lambda context: Client(context).to_client(), mods=mods))


def with_messages(simulate, folder):
    app = ClientApp()

    @app.train()
    def train(message, context):
        layers, count, _ = Client(context).fit(message.content["arrays"].to_numpy_ndarrays(), {})
        content = {"arrays": ArrayRecord(layers), "metrics": MetricRecord({"rows": count})}
        return Message(RecordDict(content), reply_to=message)

    def main(grid, context):
        strategy = messaging.FedAvg(
            fraction_evaluate=0,
            min_train_nodes=CLIENTS,
            min_available_nodes=CLIENTS,
            weighted_by_key="rows",
        )
        record(strategy, folder).start(grid, ArrayRecord(START), ROUNDS)

    simulate(main, app)


def layers(file):
    return np.array([layer for _, layer in sorted(load_file(file).items())])


@pytest.mark.parametrize("run", [with_strategy, with_messages])
def test_a_recording_is_read_with_no_options(simulate, tmp_path, run):
    run(simulate, tmp_path / "run")
    cohort = FileWorkload(tmp_path / "run").draw(0)
    order = np.argsort(cohort.weights)
    assert list(cohort.weights[order]) == COUNTS
    expected = CHANGES.reshape(CLIENTS, -1)
    assert cohort.updates(range(CLIENTS))[order] == pytest.approx(expected, abs=1e-6)
    assert layers(tmp_path / "run/final.safetensors") == pytest.approx(START + 2 * MEAN, abs=1e-5)
    assert os.name != "posix" or (tmp_path / "run").stat().st_mode & 0o077 == 0


def test_under_secagg_only_the_global_models_are_saved(simulate, tmp_path):
    with_strategy(simulate, tmp_path / "run", masked=True)
    names = sorted(file.name for file in (tmp_path / "run").rglob("*.*"))
    assert names == ["final.safetensors", "global.safetensors", "global.safetensors"]
    second = layers(tmp_path / "run/round_0002/global.safetensors")
    assert second == pytest.approx(START + MEAN, abs=1e-3)


def test_a_state_dict_keeps_its_names_and_scalars(tmp_path):
    strategy = record(messaging.FedAvg(fraction_train=0), tmp_path)
    arrays = ArrayRecord({"fc.weight": Array(np.eye(2)), "steps": Array(np.array(3))})
    strategy.configure_train(1, arrays, {}, None)
    saved = load_file(tmp_path / "round_0001/global.safetensors")
    assert {name: one.shape for name, one in saved.items()} == {"fc.weight": (2, 2), "steps": ()}


def test_two_runs_never_share_a_folder(tmp_path):
    (tmp_path / "round_0001").mkdir()
    with pytest.raises(sb.InputError, match="two runs would mix"):
        record(FedAvg(), tmp_path)
    assert (tmp_path / "round_0001").exists()


def test_anything_but_a_strategy_is_refused(tmp_path):
    with pytest.raises(sb.InputError, match="needs a Flower strategy"):
        record("FedAvg", tmp_path)
