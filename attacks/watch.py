"""An adversary's evidence over a training run, in memory that does not grow with its rounds."""

from dataclasses import replace

import numpy as np

from secagg_bench.attacks.analyst import Inference
from secagg_bench.attacks.base import Attack
from secagg_bench.attacks.estimation import groups_heard
from secagg_bench.attacks.history import PastRound
from secagg_bench.base.arrays import Floats
from secagg_bench.federation.adversary import Evidence, Plan, Public
from secagg_bench.linear.observation import Observation
from secagg_bench.linear.pool import Pool
from secagg_bench.transcripts.base import View
from secagg_bench.workloads.records import Question


class Watch:
    """Each round goes into the membership test, the accountant's sum and a pool of equations."""

    def __init__(self, public: Public, question: Question | None, pooling: bool) -> None:
        from secagg_bench.attacks.membership.tally import Tally  # which loads torch

        self._public, self._question = public, question
        self._tally = None if question is None else Tally(public, question)
        self._pool = Pool(drifting=True) if pooling else None
        self._information: Floats | None = np.zeros(public.clients)
        self._known = public.require_task().model  # the latest global model that is known
        self._added: Floats | float = 0.0  # to the scores, by `analyse`
        self._warnings: dict[str, None] = {}
        self._failures: dict[str, None] = {}

    @property
    def information(self) -> float | None:
        """The largest hᵀN⁻¹h on one client so far; None once a round could not be accounted."""
        return None if self._information is None else float(self._information.max())

    def add(self, plan: Plan, view: View) -> None:
        self._known = self._known if view.model is None else view.model
        if view.heard is None or len(view.own_updates) == len(view.clients):
            return
        self._warnings |= dict.fromkeys(view.heard.warnings())
        observation = view.among(self._public.clients)
        if observation is None:
            # The protocol's bytes are accounted for in full, even if nothing can be unmasked.
            self._information = self._information if view.heard.interactive else None
            return
        if self._information is not None:
            gained = view.information(observation, self._public.clients)
            self._information = None if gained is None else self._information + gained
        if self._tally is not None:
            self._tally.follow(PastRound.played(plan, view, observation, self._known))
        if self._pool is not None and not plan.models:
            for part in observation.parts:
                self._pool.add(part)

    def pooled(self, latest: Evidence) -> Evidence:
        """The equations of all rounds, read as if on the first model, whose updates are largest."""
        views = [replace(view, model=None) for view in latest.views]
        pooled = None if self._pool is None else self._pool.observation()
        return replace(latest, views=views, pooled=pooled)

    def analyse(self, attack: Attack, evidence: Evidence, rng: np.random.Generator) -> Inference:
        """The attack in full. What it finds is added to the membership scores.

        That is left out where the attacker holds only mixtures of clients on the agreed model: the
        round-by-round test makes more of those, and a second reading only adds noise.
        """
        claims = attack.infer(evidence, rng)
        self._warnings |= dict.fromkeys(claims.warnings)
        self._failures |= dict.fromkeys(claims.failures)
        mixed = claims.observation is not None and not _separates(claims.observation)
        if self._question is not None and (evidence.plans[0].models or not mixed):
            asked = np.isin(self._question.clients, evidence.targets)
            clients = np.compress(asked, self._question.clients).tolist()
            added = np.zeros((len(asked), len(self._question.candidates)))
            if clients:
                question = replace(self._question, clients=clients)
                added[asked] = attack.identify(evidence, claims, question).scores
            self._added = self._added + added
        return claims

    def claims(self) -> Inference:
        """What the attacker can say at any time without `analyse`."""
        claims = Inference(information=self.information, warnings=tuple(self._warnings))
        claims = claims.failed(*self._failures).on(self._public.require_task())
        if self._tally is None:
            return claims
        found = self._tally.membership()
        membership = replace(found, scores=found.scores + self._added)
        return replace(claims, membership=membership).failed(*found.failures)


def _separates(observation: Observation) -> bool:
    return 1 < groups_heard(observation) <= observation.rank()
