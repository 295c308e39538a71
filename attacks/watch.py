"""An adversary's evidence over a training run, in memory that does not grow with its rounds."""

from dataclasses import replace

import numpy as np

from secagg_bench.attacks.analyst import Inference
from secagg_bench.attacks.base import Attack
from secagg_bench.attacks.membership.tally import Tally
from secagg_bench.base.arrays import Floats
from secagg_bench.federation.adversary import Evidence, Plan, Public
from secagg_bench.linear.groups import inseparable
from secagg_bench.linear.observation import Observation
from secagg_bench.linear.pool import Pool
from secagg_bench.transcripts.base import View
from secagg_bench.workloads.records import Question


class Watch:
    """Each round goes into her membership test, the accountant's sum and a pool of equations."""

    def __init__(self, public: Public, question: Question | None, pooling: bool) -> None:
        self._public, self._question = public, question
        self._tally = None if question is None else Tally(public, question)
        self._pool = Pool(drifting=True) if pooling else None
        self._information: Floats | None = np.zeros(public.clients)
        self._known = public.require_task().model  # the latest global model that she knows
        self._added: Floats | float = 0.0  # to her scores, by `analyse`
        self._warnings: dict[str, None] = {}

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
            # The protocol's bytes are accounted for in full, even if she can unmask nothing.
            self._information = self._information if view.heard.interactive else None
            return
        if self._information is not None:
            gained = view.information(observation, self._public.clients)
            self._information = None if gained is None else self._information + gained
        for part in observation.parts:
            self._test(part, plan, view)
            if self._pool is not None and not plan.models:
                self._pool.add(part)

    def pooled(self, latest: Evidence) -> Evidence:
        """The equations of all rounds, read as if on the first model, whose updates are largest."""
        views = [replace(view, model=None) for view in latest.views]
        pooled = None if self._pool is None else self._pool.observation()
        return replace(latest, views=views, pooled=pooled)

    def analyse(self, attack: Attack, evidence: Evidence, rng: np.random.Generator) -> Inference:
        """Her attack in full. What it finds is added to her membership scores.

        That is left out where she holds only mixtures of clients on the agreed model: the
        round-by-round test makes more of those, and a second reading only adds noise.
        """
        claims = attack.infer(evidence, rng)
        self._warnings |= dict.fromkeys(claims.warnings)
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
        """What she can say at any time without `analyse`."""
        claims = Inference(information=self.information, warnings=tuple(self._warnings))
        if self._tally is None:
            return claims
        found = self._tally.membership()
        membership = replace(found, scores=found.scores + self._added)
        return replace(claims, membership=membership).failed(*found.failures)

    def _test(self, observation: Observation, plan: Plan, view: View) -> None:
        if self._tally is None or self._question is None:
            return
        observation = _touching(observation, list(self._question.clients))
        estimates = None
        if self._public.disclosure.sparsifies and not _worth_decoding(observation):
            estimates = np.zeros((observation.clients, view.dimension), np.float32)
        models = {one: plan.models.get(one, self._known) for one in self._question.clients}
        for model in dict.fromkeys(models.values()):
            clients = [one for one, own in models.items() if own is model]
            self._tally.add(observation, model, clients, estimates, view.clip_norm)


def _groups(observation: Observation) -> int:
    """How many sets of the clients that she heard have a column of H to themselves."""
    heard = observation.heard
    return sum(heard[group[0]] for group in inseparable(observation, observation.clients))


def _separates(observation: Observation) -> bool:
    return 1 < _groups(observation) <= observation.rank()


def _worth_decoding(observation: Observation) -> bool:
    """With fewer equations than groups of clients, each mixture is too dense to gain by it."""
    matrix = observation.compression
    return matrix.rows < matrix.columns and _groups(observation) <= len(observation.values)


def _touching(observation: Observation, clients: list[int]) -> Observation:
    """Where no two rows share a client, only those that hold these clients tell of them."""
    held = np.asarray(observation.gains.any(axis=0))
    rows = held[:, clients].any(axis=1)
    noise = observation.disturbance
    if held.sum(axis=0).max() > 1 or not rows.any() or noise[:, rows][:, :, ~rows].any():
        return observation
    mixing, noise = observation.gains[:, rows], noise[:, rows][:, :, rows]
    return Observation(observation.values[rows], mixing, observation.compression, noise)
