"""A decoder that was skipped or cut short says so, and a healthy one says nothing."""

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.base.warnings import collected, warn
from secagg_bench.linear import joint, lasso, message_passing
from tests.attacks.recovery.helpers import each, mean_of, mnist, run
from tests.helpers import encounter, sparse_updates

UPDATES = sparse_updates(4, 400)


def warnings(scheme):
    loop = encounter(scheme, "eavesdropper", UPDATES)
    return [
        *loop.adversary.infer(loop.play(), np.random.default_rng(0)).warnings,
        *loop.ledger.warnings,
    ]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("options", "module", "limit", "value", "words"),
    [
        ({}, joint, "BUDGET", 1, "The joint decoder was skipped"),
        ({}, joint, "stalled", lambda *_: False, "The joint decoder stopped"),
        ({}, message_passing, "ITERATIONS", 3, "Message passing had not"),
        ({}, message_passing, "ITERATIONS", 3, "At the server: Message passing had not"),
        ({"decoder": "lasso"}, lasso, "ITERATIONS", 5, "At the server: The lasso"),
        (
            {"decoder": "lasso", "matrix": "gaussian", "beta": 20},
            lasso,
            "SWEEPS",
            1,
            "At the server: The lasso",
        ),
    ],
)
def test_a_decoder_that_runs_out_says_so(options, module, limit, value, words, monkeypatch):
    scheme = sb.load_scheme("ota_optimized", **options)
    assert not warnings(scheme)
    monkeypatch.setattr(module, limit, value)
    assert any(sentence.startswith(words) for sentence in warnings(scheme))


@pytest.mark.parametrize(("model", "clients", "samples"), [("linear", 8, 4), ("conv_pooled", 1, 2)])
@pytest.mark.slow
def test_matching_says_when_it_needs_more_iterations(model, clients, samples):
    cohort = mnist(model, clients, samples)
    with collected() as hasty:
        run(cohort.task, mean_of(each(cohort)), "matching", 5)
    with collected() as patient:
        run(cohort.task, mean_of(each(cohort)), "matching", 100)
    assert "Raise attack.iterations" in " ".join(hasty)
    assert not patient


def test_a_sentence_goes_once_to_the_nearest_collector():
    warn("unheard")
    with collected() as outer:
        with collected() as inner:
            warn("twice")
            warn("twice")
        warn("later")
    assert (list(outer), list(inner)) == (["later"], ["twice"])
