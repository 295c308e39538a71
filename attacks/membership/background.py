"""What the attacker works out from public records before it looks at a view. Cells share it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from torch import nn

from secagg_bench.aggregators.base import Disclosure
from secagg_bench.aggregators.steps.shaping import clipped
from secagg_bench.attacks.membership.axes import Axes, Basis, class_bases, factored
from secagg_bench.attacks.membership.gradients import NARROW, Factors, Gradients, Layer
from secagg_bench.attacks.membership.rehearsal import MEASURED, Held, spread, undoing
from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.memo import digest_arrays, remembered
from secagg_bench.base.progress import counted
from secagg_bench.base.seeds import derive_rng
from secagg_bench.linear.sparsify import sparsify
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.options import locate
from secagg_bench.workloads.parameters import model_digest
from secagg_bench.workloads.records import Records

MOST_PUBLIC, FEWEST_PUBLIC, PUBLIC_POSITIONS = 2000, 256, 8192
MOST_SPARE = 160  # public records that the statistics leave out, to rehearse on
FEWEST_IMITATED, IMITATED_VALUES = 16, 2**26
REHEARSALS, MANY = 32, 32  # of training that is more than a gradient; a client's records
MOST_CLASSES, CLASS_FEATURES = 16, 1100  # up to which each class has its own covariance
BATCH_VALUES = 2**24
KEPT_VALUES = 2**18  # per record, over the backgrounds that are kept


@dataclass(frozen=True)
class Stratum:
    """One layer, for the records of the classes that share its axes."""

    layer: int
    axes: Axes
    labels: Integers


@dataclass(frozen=True)
class Suspects:
    """Some records' gradients, for each part."""

    rows: Sequence[Integers]
    factors: list[Factors]  # along the part's axes


@dataclass(frozen=True)
class Crowd:
    """Imitated clients, and the Gaussian that stands for what such a client sends."""

    gain: float  # the factor on one record's gradient in its client's update
    power: float  # the mean square of an entry
    means: list[Floats]  # for each part (units, features), along its axes
    variances: list[Floats]  # likewise
    # For each part, in batches: its spare records' holders, and their updates less the mean.
    added: list[list[tuple[Integers, Floats]]]
    scales: list[Floats]  # for each layer, what undoes the optimiser; the parts refer to the result
    stretches: list[Floats]  # for each part, the variances that those give to unit noise


class Background:
    def __init__(self, task: Task, model: nn.Module) -> None:
        self._task, self._model = task, model
        self._gradients = Gradients(task, model)
        self.layers, self.blinded = self._gradients.layers, self._gradients.blinded
        affordable = max(FEWEST_IMITATED, IMITATED_VALUES // task.dimension)
        spared = min(MOST_SPARE, len(task.auxiliary) // 4, affordable * task.samples)
        self._imitated = max(FEWEST_IMITATED, -(-spared // task.samples))
        # Where few records share a few steps of SGD, public gradients say more than rehearsals.
        few = task.training.is_sgd and (task.training.is_gradient or task.samples < MANY)
        self._summed = few or task.record_clip is not None  # an update is a sum of gradients
        if not self._summed:
            self._imitated = max(self._imitated, min(REHEARSALS, affordable))
        self.holders = np.arange(spared) % self._imitated  # of the spare records
        self.parts: list[Stratum] = []
        self._suspects: dict[Hashable, Suspects] = {}
        self._crowds: dict[Hashable, Crowd] = {}
        if not self.layers:
            return
        wanted = np.clip(PUBLIC_POSITIONS // self._gradients.positions, FEWEST_PUBLIC, MOST_PUBLIC)
        public = task.auxiliary.take(slice(spared, spared + wanted))
        self._means, self._squares = [], []
        for at, factors in enumerate(self._gradients.factors(public)):
            real = factors.errors.any(axis=2)  # padding has no errors
            real = real if real.shape[1] > 1 and real.any() else np.ones_like(real)
            errors, inputs = factors.errors[real], factors.inputs[real]
            self._means.append(errors.T @ inputs / np.float32(len(public)))
            if not task.training.is_sgd:
                self._squares.append((errors**2).T @ inputs**2)
            units, scale = Basis.of_errors(errors), _scale(errors, inputs) / len(public)
            if len(inputs) > len(public) and inputs.shape[1] <= NARROW and errors.any():
                # An adapter's few directions count by the errors that come with them.
                energies = np.vecdot(errors, errors)
                inputs = inputs * np.sqrt(energies / energies.mean())[:, None]
                scale = len(inputs) / len(public)
            bases = self._input_bases(inputs, public)
            groups = np.array_split(np.arange(task.classes), len(bases))
            for basis, labels in zip(bases, groups, strict=True):
                self.parts.append(Stratum(at, Axes(units, basis, scale), labels))
        self.spare = self._turned(task.auxiliary.take(slice(spared)))

    def suspects(self, records: Records) -> Suspects:
        key = digest_arrays(records.inputs, records.labels)
        return remembered(self._suspects, key, lambda: self._turned(records), 3)

    def crowd(self, told: Disclosure) -> Crowd:
        imitate = self._imitate if self._summed else self._rehearse
        return remembered(self._crowds, told, lambda: imitate(told), 3)

    def _input_bases(self, inputs: Floats, public: Records) -> list[Basis]:
        """A layer that sees the records themselves has the same bases in every model."""
        task, flat = self._task, public.inputs.reshape(len(public), -1)
        raw = np.array_equal(inputs[:, : flat.shape[1]], flat)
        most = CLASS_FEATURES if raw else CLASS_FEATURES // 4
        by_class = len(inputs) == len(public) and task.classes <= MOST_CLASSES

        def fit() -> list[Basis]:
            samples = [inputs]
            for variant in task.variants(public.inputs) if raw else ():
                samples.append(inputs.copy())
                samples[-1][:, : flat.shape[1]] = variant.reshape(flat.shape)
            if by_class and inputs.shape[1] <= most:
                return class_bases(samples, public.strata, task.classes)
            return [Basis.of_samples(*samples)]

        if not raw:
            return fit()
        return remembered(_raw_bases, (digest_arrays(inputs, public.labels), task.classes), fit, 2)

    def _turned(self, records: Records) -> Suspects:
        factors = self._gradients.factors(records)
        rows = [np.flatnonzero(np.isin(records.strata, part.labels)) for part in self.parts]
        turned = [
            part.axes.of_factors(factors[part.layer][own])
            for part, own in zip(self.parts, rows, strict=True)
        ]
        return Suspects(rows, turned)

    def _imitate(self, told: Disclosure) -> Crowd:
        """What sparsifying and clipping do is fitted as a gain and an error."""
        task, count, spared = self._task, self._imitated, len(self.holders)
        picks = np.random.default_rng(0).integers(spared, len(task.auxiliary), task.samples * count)
        picks[:spared] = np.arange(spared)
        shares = picks.reshape(task.samples, count).T
        raws, sents, power = [], [], 0.0
        for rows in counted(_batches(np.arange(count), task.dimension), "imitating batch"):
            raw = task.updates(self._model, map(task.auxiliary.take, shares[rows]), rows.tolist())
            sent = _as_sent(raw, told)
            raws.append(_blocks(self.layers, raw))
            sents.append(raws[-1] if sent is raw else _blocks(self.layers, sent))
            power += float(np.vdot(sent, sent)) / (count * sent.shape[1])
        after = [np.concatenate(one) for one in zip(*sents, strict=True)]
        uploads, gain, means = [factored(one) for one in after], 1.0, self._means
        lost: list[tuple[Floats | Factors, Floats]] = []  # of some clients, and the mean of all
        if sent is not raw:
            before = [np.concatenate(one) for one in zip(*raws, strict=True)]
            whole = sum(float(np.vdot(one, one)) for one in before)
            gain = sum(map(float, map(np.vdot, before, after))) / (whole or 1) or 1.0
            errors = (one - gain * own for own, one in zip(before, after, strict=True))
            lost = [(factored(one[:FEWEST_IMITATED]), one.mean(axis=0)) for one in errors]
            means = [gain * mean + one for mean, (_, one) in zip(means, lost, strict=True)]
        crowd = Crowd(gain / task.samples, power or 1.0, [], [], [], [], [])
        centres, variances, added = crowd.means, crowd.variances, crowd.added
        for part, spare in zip(self.parts, self.spare.rows, strict=True):
            axes, layer = part.axes, part.layer
            if self.layers[layer] is self._gradients.statistics:
                continue
            centres.append(centre := axes.of_blocks(means[layer][None])[0])
            variances.append(np.float32(gain**2 / task.samples) * axes.powers)
            if lost:
                along = axes.of_rows(lost[layer][0])
                along -= axes.inputs(lost[layer][1])
                variances[-1] += np.square(along, out=along).mean(axis=(0, 1))
            batches = _batches(np.unique(self.holders[spare]), means[layer].size)
            added.append(
                [(rows, axes.of_blocks(uploads[layer][rows]) - centre) for rows in batches]
            )
        one, tracked = np.ones((), np.float32), self._gradients.statistics is not None
        crowd.scales.extend([one] * (len(self.layers) - tracked))
        crowd.stretches.extend([one] * len(added))
        if tracked:
            self._fit(crowd, after[-1], [one])
        return crowd

    def _rehearse(self, told: Disclosure) -> Crowd:
        """Each model has other public records, so that errors in the mean cancel over rounds."""
        task, count, spared = self._task, self._imitated, len(self.holders)
        rng = derive_rng(0, model_digest(self._model).hex())
        picks = spared + rng.permutation(len(task.auxiliary) - spared)
        picks = np.resize(picks, task.samples * count)
        picks[:spared] = np.arange(spared)
        sents, moment, power = [], np.zeros((1, task.dimension), np.float32), 0.0
        for rows in counted(picks.reshape(task.samples, count).T, "rehearsing client"):
            seed = int(rng.integers(2**31))
            trained = task.client.train(self._model, task.auxiliary.take(rows), seed)
            sent = _as_sent(trained.update[None], told)
            sents.append(_blocks(self.layers, sent))
            power += float(np.vdot(sent, sent)) / (count * sent.shape[1])
            moment += 0 if trained.second_moment is None else trained.second_moment
        crowd = Crowd(1 / task.samples, power or 1.0, [], [], [], [], [])
        for at, layer in enumerate(self.layers):
            tried = [np.ones((), np.float32)]
            if not task.training.is_sgd:
                # An optimiser that shows no second moment may still divide by the gradients' sizes.
                squares = layer.block(moment)[0] if moment.any() else self._squares[at]
                tried.append(np.sqrt(squares))
            self._fit(crowd, np.concatenate([one[at] for one in sents]), tried)
        return crowd

    def _fit(self, crowd: Crowd, blocks: Floats, scales: list[Floats]) -> None:
        """Add the next layer to the crowd, from what the imitated clients sent of it."""
        at, local = len(crowd.scales), self._task.samples >= MANY
        own = zip(self.parts, self.spare.factors, self.spare.rows, strict=True)
        strata = [Held(p.axes, one, self.holders[rows]) for p, one, rows in own if p.layer == at]
        deviations = blocks - (mean := blocks.mean(axis=0))
        common = sorted(strata, key=lambda held: -len(held.holders))[:3]
        crowd.scales.append(scale := undoing(deviations, scales, common) * np.float32(crowd.gain))
        deviations *= scale
        noise = scale * np.random.default_rng(0).standard_normal((4, *mean.shape), np.float32)
        for held in strata:
            axes, batches = held.axes, _batches(np.unique(held.holders), mean.size)
            crowd.means.append(axes.of_blocks((mean * scale)[None])[0])
            crowd.variances.append(spread(axes, axes.of_blocks(deviations[:MEASURED]), local))
            crowd.stretches.append(spread(axes, axes.of_blocks(noise), local))
            crowd.added.append([(rows, axes.of_blocks(deviations[rows])) for rows in batches])


def _as_sent(updates: Floats, told: Disclosure) -> Floats:
    if told.sparsifies:
        updates = sparsify(updates, keep=told.keep or 1.0, delta=told.delta)
    updates = told.signed(updates)
    return updates if told.clip_norm is None else clipped(updates, told.clip_norm)


def _batches(clients: Integers, entries: int) -> list[Integers]:
    step = max(1, BATCH_VALUES // entries)
    return [clients[start : start + step] for start in range(0, len(clients), step)]


def _blocks(layers: list[Layer], updates: Floats) -> list[Floats]:
    return [layer.block(updates) for layer in layers]


def _scale(errors: Floats, inputs: Floats) -> float:
    """The positions' total energy, over the product of the two factors' mean energies."""
    first, second = (np.vecdot(one, one).astype(float) for one in (errors, inputs))
    return float(first @ second / (first.mean() * second.mean() or 1))


_backgrounds: dict[Hashable, Background] = {}
_raw_bases: dict[Hashable, list[Basis]] = {}


def background_for(task: Task, model: nn.Module) -> Background:
    """The latest are kept, under a digest of all that they came from."""
    settings = [one for one in vars(task).values() if isinstance(one, int | float | str | None)]
    public = digest_arrays(task.auxiliary.inputs, task.auxiliary.labels)
    name = task.training.client_train  # which a notebook may give to another function
    train = name and (task.client.function or locate(name, "client_train"))
    described = repr((type(model), type(task), settings, task.training))
    key = model_digest(model), public, described, train
    sizes = [sum(layer.values for layer in one.layers) for one in _backgrounds.values()]
    most = int(np.clip(KEPT_VALUES // max([1, *sizes]), 3, 8))
    return remembered(_backgrounds, key, lambda: Background(task, model), most)
