"""Evidence on who holds which record, gathered round by round in constant memory.

    tally = Tally(public, question)
    for view, model in rounds:
        tally.add(view.among(public.clients), model)
        scores = tally.membership().scores  # at any time

`add` takes any linear observation with a column for each client, and the model on which those
clients trained. Rounds on a changing model are added one by one. Rounds on one model repeat the
same updates, so they tell most if they are first joined in a `linear.pool.Pool`.

She rehearses in the same rounds: she adds imitated clients, which hold spare public records, to
her own view. A logistic regression on those records, with and without their client, then weighs
her statistics. It never sees a candidate.
"""

from collections.abc import Collection

import numpy as np
from sklearn.linear_model import LogisticRegression
from torch import nn

from secagg_bench.arrays import Floats, Integers
from secagg_bench.attacks.membership.background import background_for
from secagg_bench.attacks.membership.ratio import measure
from secagg_bench.attacks.membership.reading import read
from secagg_bench.attacks.profile import power_profile
from secagg_bench.errors import NotApplicable
from secagg_bench.federation.adversary import Public
from secagg_bench.linear.groups import estimate_groups
from secagg_bench.linear.observation import Observation
from secagg_bench.workloads.base import count_parameters
from secagg_bench.workloads.questions import Membership, Question

FEWEST_PUBLIC = 40


class Tally:
    def __init__(self, public: Public, question: Question) -> None:
        self._public, self._task, self._question = public, public.require_task(), question
        if len(self._task.auxiliary) < FEWEST_PUBLIC:
            raise NotApplicable(
                f"The membership test needs {FEWEST_PUBLIC} public records, and there are "
                f"{len(self._task.auxiliary)}. Use a larger data set."
            )
        self._found: dict[str, Floats] = {}  # by layer: (statistics, clients, candidates)
        self._rehearsed: dict[str, Floats] = {}  # by layer: (statistics, 2, spare records)
        self._hosts: Integers | None = None  # the client that each imitated one stands beside
        self._warnings: dict[str, None] = {}

    def add(
        self,
        observation: Observation | None,
        model: nn.Module,
        clients: Collection[int] | None = None,
        estimates: Floats | None = None,
    ) -> None:
        """Take what she heard while `clients`, by default all, trained on `model`.

        `estimates` (M, d) of the clients' updates save decoding a sparsified view again.
        """
        if observation is None:
            return
        asked, told = np.array(self._question.clients), self._public.disclosure
        heard = observation.heard[asked] & np.isin(asked, list(clients or asked))
        if not heard.any():
            return
        if observation.compression.columns != count_parameters(model):
            self._warnings["The membership test skipped updates that do not fit the model."] = None
            return
        background = background_for(self._task, model)
        if not background.layers:
            return
        crowd = background.crowd(told)
        if estimates is None and told.sparsifies:
            own = observation.compression.columns == self._public.dimension
            profile = power_profile(self._task, told) if own else None
            estimates = estimate_groups(observation, profile).clients
        reading = read(observation, self._public.weights, crowd.power, estimates)
        group_of = reading.group_of[asked]
        heard &= group_of >= 0
        if not heard.any():
            return
        groups, places = np.unique(group_of[heard], return_inverse=True)
        if self._hosts is None:
            self._hosts = np.resize(np.flatnonzero(heard), len(background.holders))
        place_of = np.full(len(asked), -1)
        place_of[heard] = places
        suspects = background.suspects(self._question.candidates)
        new = measure(background, crowd, reading, groups, suspects, place_of[self._hosts])
        for layer, found, rehearsed in zip(
            background.layers, new.found, new.rehearsed, strict=True
        ):
            shape = len(found), len(asked), found.shape[2]
            self._found.setdefault(layer.name, np.zeros(shape))[:, heard] += found[:, places]
            self._rehearsed[layer.name] = self._rehearsed.get(layer.name, 0) + rehearsed

    def membership(self) -> Membership:
        """Log odds from the rounds so far; zeros for a client that she has not heard."""
        scores = np.zeros((len(self._question.clients), len(self._question.candidates)))
        if self._found:
            found, rehearsed = (np.stack(list(x.values())) for x in (self._found, self._rehearsed))
            heard = found[:, 1].any(axis=(0, 2))
            scores[heard] = _judged(_features(found[:, :, heard]), _features(rehearsed))
        return Membership(scores, tuple(self._warnings))


def _features(statistics: Floats) -> Floats:
    """From (layers, statistics, ...) to (..., features)."""
    match, energy, echo = statistics.swapaxes(0, 1)
    size = np.sqrt(energy) + 1e-30
    ratio = np.sum(match - energy / 2, axis=0)
    # The ratio grows like a root far from zero, since no model's tails can be trusted.
    tamed = ratio / (1 + (ratio / 4) ** 2) ** 0.25
    features: Floats = np.stack([tamed, *(match / size), *size, *(echo / size)], axis=-1)
    return np.nan_to_num(features)


def _judged(found: Floats, rehearsed: Floats) -> Floats:
    """`rehearsed` is (2, spare records, features), the records absent and then present."""
    examples = rehearsed.reshape(-1, rehearsed.shape[-1])
    centre, scale = examples.mean(axis=0), examples.std(axis=0)
    scale[scale < 1e-20] = np.inf
    judge = LogisticRegression(solver="newton-cholesky")
    judge.fit((examples - centre) / scale, np.repeat([0, 1], rehearsed.shape[1]))
    return np.asarray((found - centre) @ (judge.coef_[0] / scale) + judge.intercept_[0])
