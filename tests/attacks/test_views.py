"""No truth, private key or seed can be reached from what an attack is given."""

import gc
import types

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.aggregators.base import Result, Round, Run
from secagg_bench.base.seeds import derive_seed
from secagg_bench.federation.ledger import Ledger
from secagg_bench.ota.air import Transmission
from secagg_bench.protocol import Secrets, Server
from secagg_bench.protocol.client import Client
from secagg_bench.transcripts.messages import Messages
from secagg_bench.transcripts.waveforms import Waveforms
from secagg_bench.workloads.base import Cohort, Truth
from secagg_bench.workloads.images import ImageWorkload
from tests.helpers import OWN_SCHEMES, encounter, sparse_updates

SEED = 987_654_321
INSIDE = (Round, Run, Result, Ledger, Cohort, Truth, Messages, Waveforms, Transmission)
INSIDE += (Client, Server, np.random.Generator, np.random.BitGenerator)


def reachable(root):
    """Through attributes, containers, closures and the arrays that views are cut from."""
    seen, stack = {}, [root]
    while stack:
        item = stack.pop()
        if id(item) in seen or isinstance(item, type | types.ModuleType):
            continue
        seen[id(item)] = item
        if isinstance(item, np.ndarray):
            stack.append(item.base)
        elif isinstance(item, types.FunctionType):
            stack += [item.__closure__, item.__defaults__]
        else:
            stack += gc.get_referents(item)
    return list(seen.values())


def holds(items, vectors):
    """The indices of those vectors that lie whole in some array, in any precision."""
    rows = [
        item.reshape(-1, vectors.shape[1])
        for item in items
        if isinstance(item, np.ndarray) and item.size and not item.size % vectors.shape[1]
    ]
    return [
        at
        for at, vector in enumerate(vectors)
        if any(np.isclose(some, vector, atol=1e-6).all(axis=1).any() for some in rows)
    ]


def test_the_search_finds_what_is_hidden():
    updates = sparse_updates()
    assert holds(reachable({"deep": [lambda: updates[:1, :5]]}), updates) == list(range(8))


@pytest.mark.parametrize("attack", ["eavesdropper_array", "curious_server", "collusion"])
@pytest.mark.parametrize("scheme", OWN_SCHEMES)
def test_evidence_holds_only_what_it_saw(scheme, attack):
    updates = sparse_updates()
    played = encounter(scheme, attack, updates, seed=SEED)
    items = reachable(played.play())
    round, result = played.ledger.first
    colluders = sorted(round.colluders)

    assert not [item for item in items if isinstance(item, INSIDE)]
    in_the_clear = scheme in ("plain", "central_dp")
    assert holds(items, updates) == (list(range(8)) if in_the_clear else colluders)
    assert set(holds(items, result.sent)) <= set(range(8) if in_the_clear else colluders)
    seeds = {SEED, round.seed, round.seed_for("protocol"), derive_seed(SEED, "workload")}
    assert not seeds & {item for item in items if isinstance(item, int)}
    assert sum(isinstance(item, Secrets) for item in items) <= len(colluders)


@pytest.mark.parametrize("attack", ["eavesdropper", "collusion", "split_view", "fake_keys"])
def test_no_honest_private_key_is_in_its_bytes(attack):
    played = encounter("secagg", attack, seed=SEED)
    evidence = played.play()
    held = b"".join(item for item in reachable(evidence) if isinstance(item, bytes))

    # The same seed gives the same keys, and colluders give theirs away.
    everyone = Round(updates=sparse_updates(), weights=np.ones(8), colluders=frozenset(range(8)))
    run = sb.load_scheme("secagg").start(derive_seed(SEED, "scheme"))
    secrets = run.play(everyone).transcript.record.loot.colluders
    for client, own in secrets.items():
        keys = [item for item in reachable(own) if isinstance(item, bytes) and len(item) == 32]
        assert len(keys) >= 3
        assert [key in held for key in keys] == [client in evidence.views[0].own_updates] * len(
            keys
        )


def test_no_private_or_decoy_image_is_in_the_public_task():
    played = encounter("secagg", "imprint", ImageWorkload(clients=3))
    items, truth = reachable(played.play()), played.cohort.truth
    images = np.concatenate([truth.private[0].pixels, truth.decoys.pixels[:2]]).reshape(6, -1)
    assert not [item for item in items if isinstance(item, INSIDE)]
    assert holds(items, images) == []
    assert holds(reachable(truth.decoys), images[4:]) == [0, 1]
