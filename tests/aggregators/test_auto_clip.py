from dataclasses import replace

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.cli.configs import Configs
from secagg_bench.cli.grid import plan
from secagg_bench.federation.loop import Loop
from secagg_bench.protocol import FixedPoint
from secagg_bench.workloads.file import FileWorkload
from secagg_bench.workloads.images import ImageWorkload
from secagg_bench.workloads.records import Records


def played(cohort, scheme="secagg", attack="curious_server", **options):
    loop = Loop(sb.load_scheme(scheme, clip="auto", **options), sb.load_attack(attack), cohort, 0)
    loop.play()
    return loop.ledger.first


def test_ranges_encode_each_tensor_as_its_own_encoding_would():
    rng, ranges = np.random.default_rng(0), ((4000, 3000.0), (4000, 0.01))
    parts = [rng.uniform(-limit, limit, size) for size, limit in ranges]
    code = FixedPoint(1, 8000, 3000, 8, ranges=ranges)
    words = code.encode(0, np.concatenate(parts))
    alone = [
        FixedPoint(1, size, limit, 8).encode(0, part)[:-1]
        for (size, limit), part in zip(ranges, parts, strict=True)
    ]
    np.testing.assert_array_equal(words[:-1], np.concatenate(alone))
    errors = code.decode(words, 1)[0] - np.concatenate(parts)
    assert np.abs(errors[4000:]).max() <= 0.01 / 127 / 2
    assert errors.var() == pytest.approx(code.rounding_variance, rel=0.05)
    with pytest.raises(sb.RoundAborted, match="disagree"):
        replace(code, ranges=((4000, 3000.0), (4000, 0.02))).decode(words, 1)


def recorded(folder, jump):
    rng = np.random.default_rng(0)
    base = {"weight": rng.normal(0, 0.01, 50), "running_var": rng.uniform(1000, 3000, 5)}
    base |= {"bias": np.zeros(3), "other": rng.normal(0, 0.01, 4)}
    np.savez(folder / "base.npz", **base)
    (folder / "sites").mkdir()
    for site in range(3):
        moved = {name: one * rng.uniform(0.5, 1.5, one.shape) for name, one in base.items()}
        np.savez(folder / f"sites/{site}.npz", **moved | {"bias": np.full(3, jump)})
    return FileWorkload(folder / "sites", base=folder / "base.npz").draw(0)


def test_the_base_model_gives_small_tensors_fine_steps(tmp_path):
    round, result = played(recorded(tmp_path, 1e-3))
    errors = np.abs(result.mean - round.updates.mean(axis=0))
    assert errors[:50].max() < 1e-7 < 1e-4 < errors.max() < 1e-2


def test_an_entry_beyond_its_range_names_the_margin_that_would_do(tmp_path):
    cohort = recorded(tmp_path, 1.0)
    with pytest.raises(sb.InputError, match=r"'bias'.* set clip_margin=\d+ ") as caught:
        played(cohort)
    played(cohort, clip_margin=float(str(caught.value).split("=")[-1].split()[0]))
    assert played(cohort, saturate=True)[1].transcript.saturated == 9


@pytest.mark.parametrize(
    ("scheme", "attack"),
    [("secagg", "curious_server"), ("secagg", "imprint"), ("secagg_compressed", "none")],
)
def test_public_records_give_the_ranges_of_the_model_that_is_sent(scheme, attack):
    cohort = ImageWorkload(clients=3).draw(0)
    round, result = played(cohort, scheme, attack)
    assert sum(size for size, _ in round.extremes) == round.updates.shape[1]
    if scheme == "secagg":
        starts = np.cumsum([0] + [size for size, _ in round.extremes[:-1]])
        errors = np.maximum.reduceat(np.abs(result.mean - round.updates.mean(0, float)), starts)
        assert (errors <= [8 * peak / 2**21 for _, peak in round.extremes]).all()
    louder = [Records(100 * one.inputs, one.labels) for one in cohort.truth.private]
    assert (
        replace(cohort, truth=replace(cohort.truth, private=louder)).extremes() == cohort.extremes()
    )


@pytest.mark.slow
def test_auto_is_the_default_only_where_the_scale_is_unknown():
    pytest.importorskip("peft")
    grid = ["scheme=secagg", "attack=none", "workload.model=mlp", "workload.lora_rank=null,2"]
    configs = Configs(None)
    for more, clips in [([], [8, "auto"]), (["scheme.clip=8"], [8, 8])]:
        jobs = plan(configs, grid + more).jobs
        assert [job.entry.config["scheme"]["clip"] for job in jobs] == clips


def test_auto_needs_something_public():
    scheme, updates = sb.load_scheme("secagg", clip="auto"), np.ones((3, 2))
    with pytest.raises(sb.InputError, match="Set clip to a number"):
        scheme.aggregate(updates)
    with pytest.raises(sb.InputError, match="Set clip to a number"):
        sb.evaluate([scheme], ["none"], updates=updates)
    with pytest.raises(sb.InputError, match="Did you mean 'auto'"):
        sb.load_scheme("secagg", clip="Auto")
    sb.load_scheme("secagg_dp", clip="auto").aggregate(updates)
