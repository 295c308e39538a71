"""One round of Flower's SecAggPlusWorkflow and secaggplus_mod, joined by function calls."""

import contextlib
import logging
import random
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from logging.handlers import BufferingHandler
from types import SimpleNamespace
from typing import Any, TypeAlias, cast
from unittest.mock import patch

import numpy as np
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import ConfigRecord, Context, Error, Message, RecordDict
from flwr.client import NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.clientapp import ClientApp
from flwr.common import ndarrays_to_parameters, parameters_to_ndarrays, serde
from flwr.common.secure_aggregation.secaggplus_constants import (
    RECORD_KEY_CONFIGS,
    RECORD_KEY_STATE,
    Key,
    Stage,
)
from flwr.compat.common import recorddict_compat
from flwr.proto.message_pb2 import Message as ProtoMessage
from flwr.server import LegacyContext
from flwr.server.compat.grid_client_proxy import GridClientProxy
from flwr.server.strategy import FedAvg
from flwr.server.workflow import SecAggPlusWorkflow, constant
from flwr.supercore import telemetry
from flwr.supercore.task_identity import TaskIdentity

from secagg_bench.base.arrays import Floats
from secagg_bench.base.progress import counted
from secagg_bench.flower.settings import Settings
from secagg_bench.protocol import STAGES, Costs, Packet

RUN = SERVER = 1
FIRST_NODE = 2**63  # as long on the wire as Flower's random ids

Fields: TypeAlias = dict[str, Any]  # the protocol's part of a message


class Tap:
    """Stands between Flower's server and its clients. This one changes nothing."""

    keys: Sequence[bytes] = ()  # private keys of its own making

    def alter(self, client: int, stage: str, request: Fields) -> None:
        """Change a request before it is sent."""

    def passes(self, client: int, stage: str) -> bool:
        """Whether the server is shown this client's reply."""
        return True


@dataclass
class Exchange:
    """A round, finished or not."""

    costs: Costs
    packets: list[Packet] = field(default_factory=list)  # as protobuf
    secrets: dict[int, Fields] = field(default_factory=dict)  # the colluders' states
    uploaders: list[int] = field(default_factory=list)
    refusals: dict[int, str] = field(default_factory=dict)  # what clients raised
    stage: str = Stage.SETUP  # the last that began
    complaint: str = ""  # what the server logged or raised
    mean: Floats | None = None


def play(
    settings: Settings,
    layers: Callable[[int], list[Floats]],
    counts: Sequence[int],
    dropouts: Mapping[int, str],
    rng: np.random.Generator,
    colluders: Collection[int] = (),
    tap: Tap | None = None,
    record: bool = True,
) -> Exchange:
    """Client i returns `layers(i)` and `counts[i]` from `fit`."""
    with _isolated(rng) as log:
        grid = _Grid(layers, counts, dropouts, tap or Tap(), record)
        exchange, context = grid.exchange, _server_context(grid)
        before = context.state[constant.MAIN_PARAMS_RECORD]
        options = {one.name: getattr(settings, one.name) for one in fields(Settings)}
        workflow = SecAggPlusWorkflow(**options)
        try:
            workflow(cast(Any, grid), context)
        except MemoryError:
            raise
        except Exception as error:  # noqa: BLE001  a crash of Flower's is a result
            exchange.complaint = _words(error)
        grid.bill_server()
    errors = [one.getMessage() for one in log.buffer if one.levelno >= logging.ERROR]
    exchange.complaint = exchange.complaint or " ".join(errors)
    if (after := context.state.array_records[constant.MAIN_PARAMS_RECORD]) is not before:
        parameters = recorddict_compat.arrayrecord_to_parameters(after, keep_input=False)
        exchange.mean = np.concatenate(parameters_to_ndarrays(parameters))
    for client in colluders:
        state = grid.contexts[client].state.config_records
        exchange.secrets[client] = dict(state.get(RECORD_KEY_STATE, {}))
    return exchange


def parse(data: bytes) -> Message:
    return serde.message_from_proto(ProtoMessage.FromString(data))


def fields_of(message: Message) -> Fields:
    return cast(Fields, message.content.config_records[RECORD_KEY_CONFIGS])


def draw_key(rng: np.random.Generator) -> ec.EllipticCurvePrivateKey:
    """On Flower's curve."""
    return ec.derive_private_key(1 + int.from_bytes(rng.bytes(47)), ec.SECP384R1())


class _Client(NumPyClient):
    def __init__(self, layers: Callable[[], list[Floats]], count: int) -> None:
        self._layers, self._count = layers, count

    def fit(self, parameters: Any, config: Any) -> tuple[list[Floats], int, dict[str, Any]]:
        return self._layers(), self._count, {}


class _Grid:
    """The one method of a Flower grid that the workflow calls. Messages cross it as bytes."""

    def __init__(
        self,
        layers: Callable[[int], list[Floats]],
        counts: Sequence[int],
        dropouts: Mapping[int, str],
        tap: Tap,
        record: bool,
    ) -> None:
        def client_fn(context: Context) -> Any:
            client = context.node_id - FIRST_NODE
            return _Client(lambda: layers(client), counts[client]).to_client()

        self._app = ClientApp(client_fn=client_fn, mods=[secaggplus_mod])
        self._dropouts, self._tap, self._record = dropouts, tap, record
        self.contexts = [_context(FIRST_NODE + client) for client in range(len(counts))]
        sizes = np.zeros((2, len(STAGES), len(counts)), int)
        costs = Costs(STAGES, sizes[0], sizes[1], np.zeros(sizes[0].shape), np.zeros(len(STAGES)))
        self.exchange = Exchange(costs)
        self._since = time.process_time()

    def bill_server(self) -> None:
        row = Stage.all().index(self.exchange.stage)
        self.exchange.costs.server_cpu[row] += time.process_time() - self._since

    def send_and_receive(self, messages: Iterable[Message], timeout: Any = None) -> list[Message]:
        self.bill_server()
        requests = sorted(messages, key=lambda one: one.metadata.dst_node_id)
        replies = [self._deliver(one) for one in counted(requests, "Flower's client")]
        self._since = time.process_time()
        return [reply for reply in replies if reply is not None]

    def _deliver(self, request: Message) -> Message | None:
        exchange, client = self.exchange, request.metadata.dst_node_id - FIRST_NODE
        exchange.stage = stage = fields_of(request)[Key.STAGE]
        row = Stage.all().index(stage)
        self._tap.alter(client, stage, fields_of(request))
        exchange.costs.received[row, client], request = self._carry(request, None, client)
        if self._dropouts.get(client) in STAGES[: row + 1]:
            return None
        started = time.process_time()
        try:
            reply = self._app(request, self.contexts[client])
        except MemoryError:
            raise
        except Exception as error:  # noqa: BLE001  as Flower's own runtime does
            exchange.refusals[client] = _words(error)
            reply = Message(Error(0, exchange.refusals[client]), reply_to=request)
        exchange.costs.client_cpu[row, client] = time.process_time() - started
        exchange.costs.sent[row, client], reply = self._carry(reply, client, None)
        if stage == Stage.COLLECT_MASKED_VECTORS and not reply.has_error():
            exchange.uploaders.append(client)
        return reply if self._tap.passes(client, stage) else None

    def _carry(
        self, message: Message, sender: int | None, recipient: int | None
    ) -> tuple[int, Message]:
        """Its size, and the copy that arrives."""
        data = serde.message_to_proto(message).SerializeToString()
        if self._record:
            self.exchange.packets.append(Packet(self.exchange.stage, sender, recipient, data))
        return len(data), parse(data)


def _context(node: int) -> Context:
    return Context(run_id=RUN, node_id=node, node_config={}, state=RecordDict(), run_config={})


def _server_context(grid: _Grid) -> LegacyContext:
    """FedAvg over all clients. The model that it sends out has one entry, as it is not costed."""
    context = LegacyContext(_context(SERVER), strategy=FedAvg())
    for one in grid.contexts:
        context.client_manager.register(GridClientProxy(one.node_id, cast(Any, grid), RUN))
    model = ndarrays_to_parameters([np.zeros(1, np.float32)])
    state = context.state
    state[constant.MAIN_CONFIGS_RECORD] = ConfigRecord({constant.Key.CURRENT_ROUND: 1})
    state[constant.MAIN_PARAMS_RECORD] = recorddict_compat.parameters_to_arrayrecord(model, True)
    return context


@contextlib.contextmanager
def _isolated(rng: np.random.Generator) -> Iterator[BufferingHandler]:
    """Feed Flower's ring, rounding, keys and seeds from `rng`, and collect its log.

    All of these are global to the process, and are put back afterwards.
    """

    def key_pair() -> tuple[Any, Any]:
        private = draw_key(rng)
        return private, private.public_key()

    log = BufferingHandler(capacity=2**31)
    entropy = {"generate_key_pairs": key_pair, "os": SimpleNamespace(urandom=rng.bytes)}
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(rng.bytes(32))
        np.random.seed(rng.integers(2**32, size=8))  # noqa: NPY002
        stack.enter_context(patch.dict(secaggplus_mod.__globals__, entropy))
        stack.enter_context(patch.object(telemetry, "FLWR_TELEMETRY_ENABLED", "0"))
        stack.enter_context(patch.multiple(TaskIdentity, _task_id=1, _run_id=RUN, _node_id=SERVER))
        logger = logging.getLogger("flwr")
        stack.enter_context(patch.multiple(logger, handlers=[log], propagate=False))
        stack.enter_context(np.errstate(all="ignore"))
        yield log


def _words(error: Exception) -> str:
    """Without the id of a node, which would make the same cause differ between trials."""
    said = "a node's id" if isinstance(error, KeyError) and type(error.args[0]) is int else error
    return f"{type(error).__name__}: {said}"
