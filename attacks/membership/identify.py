"""The attacker's answer at the end of a run, from its views and what it has made of them."""

from __future__ import annotations

import itertools
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from torch import nn

from secagg_bench.attacks import estimation
from secagg_bench.attacks.history import PastRound
from secagg_bench.attacks.membership.silence import ruled_out
from secagg_bench.attacks.membership.tally import Tally
from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.progress import counted
from secagg_bench.federation.adversary import Evidence
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.observation import Observation
from secagg_bench.workloads.records import Membership, Question

if TYPE_CHECKING:
    from secagg_bench.attacks.analyst import Inference

# A likeness that cannot be rehearsed is given this chance of moving a member by this many
# standard deviations. A useless one then costs little, and a striking one decides.
TRUST, STRIKING = 0.001, 5.0


def identify(
    evidence: Evidence, claims: Inference, question: Question, own_steps: Collection[str]
) -> Membership:
    """Each candidate is tested by itself: none is explained away by another.

    `own_steps` are the methods of `Analyst` that the attack replaces. These may get more out of
    the view than its linear model holds. The usual ones cannot, so that their reconstructions,
    copies aside, count only as far as the direct test failed in rehearsal.
    """
    tally = Tally(evidence.public, question)
    sent = [_models(evidence, round, question) for round in range(len(evidence.views))]
    runs = [list(run) for _, run in itertools.groupby(range(len(sent)), sent.__getitem__)]
    for run in counted(runs, "testing membership, model"):
        rounds = slice(run[0], run[-1] + 1)
        part = replace(evidence, plans=evidence.plans[rounds], views=evidence.views[rounds])
        observation: Observation | None
        if len(runs) == 1 and claims.observation is not None:
            observation, estimates = claims.observation, _of_all(part, claims, claims.observation)
        else:
            observation, estimates = estimation.observe(part), None
        for model, clients in sent[run[0]].items():
            tally.add(observation, model, clients, estimates, part.views[-1].clip_norm)
    found = tally.membership()

    scores, task, labels = found.scores, evidence.public.require_task(), question.candidates.strata
    rows = [list(evidence.targets).index(client) for client in question.clients]
    if claims.reconstruction is not None:
        arguments = claims.reconstruction, question.candidates, len(evidence.targets)
        likeness = task.resemblance(*arguments)[rows]
        in_full = (likeness >= task.copy_resemblance) | bool(own_steps or len(runs) > 1)
        scores = scores + np.where(in_full, 1, 1 - found.rehearsed) * _odds(likeness, labels)
    # Estimates that pool rounds on a moving model may separate clients, as no one round does.
    own_estimates = "infer" in own_steps or "estimate" in own_steps
    if (own_estimates or len(runs) > 1) and claims.clients is not None:
        scores = scores + _odds(_estimated(evidence, claims.clients[rows], question), labels)
    told = evidence.public.disclosure
    whole = told.delta is None and told.keep in (None, 1)
    if told.signs and whole and claims.clients is not None and len(runs) == len(sent[0]) == 1:
        signs = claims.clients[rows] / told.signs
        scores = scores + ruled_out(task, next(iter(sent[0])), signs, question.candidates)
    return replace(found, scores=scores)


def _models(evidence: Evidence, round: int, question: Question) -> dict[nn.Module, list[int]]:
    """The clients that were sent each model."""
    first = evidence.public.require_task().model
    past = PastRound.played(evidence.plans[round], evidence.views[round], None, first)
    return past.trained_on(question.clients)


def _of_all(evidence: Evidence, claims: Inference, observation: Observation) -> Floats | None:
    """The estimates (M, d), if they were decoded as sparse and cover all who were heard."""
    if claims.clients is None or not evidence.public.disclosure.sparsifies:
        return None
    if np.delete(observation.heard, list(evidence.targets)).any():
        return None
    estimates = np.zeros((observation.clients, claims.clients.shape[1]), np.float32)
    estimates[list(evidence.targets)] = np.nan_to_num(claims.clients, posinf=0, neginf=0)
    return estimates


def _estimated(evidence: Evidence, updates: Floats, question: Question) -> Floats:
    """The same test on estimated updates, as if they were uploads under a little noise."""
    public = evidence.public
    values = np.nan_to_num(updates, posinf=0, neginf=0)
    mixing = np.zeros((len(values), public.clients))
    mixing[np.arange(len(values)), list(question.clients)] = 1
    noise = np.diag(0.1 * np.mean(values**2, axis=1))
    uploads = Observation(values, mixing, Identity(values.shape[1]), noise)
    tally = Tally(public, question)
    for model, clients in _models(evidence, len(evidence.views) // 2, question).items():
        tally.add(uploads, model, clients, mixing.T @ values)
    return tally.deviates()


def _odds(likeness: Floats, labels: Integers) -> Floats:
    """Log odds from how far a likeness stands out in its class, most of which nobody held."""
    deviates = np.zeros(likeness.shape)
    for label in np.unique(labels):
        own = likeness[:, labels == label]
        middle, high = np.quantile(own, [0.5, 0.8], axis=1, keepdims=True)
        spread = np.maximum((high - middle) / 0.84, own.std(axis=1, keepdims=True) / 2)
        deviates[:, labels == label] = (own - middle) / np.where(spread > 0, spread, np.inf)
    ratios = STRIKING * (deviates - STRIKING / 2)
    return np.asarray(np.logaddexp(np.log(1 - TRUST), np.log(TRUST) + ratios))
