import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from secagg_bench import InputError
from secagg_bench.base.seeds import derive_rng
from secagg_bench.linear.compression import Identity, welch_bound
from secagg_bench.linear.sparsify import kept_count, sparsify
from secagg_bench.ota import harmonic
from secagg_bench.ota.feasibility import forward_operator, perturbed_operator
from secagg_bench.ota.matrices import build_matrix
from tests.ota.helpers import gain_lists, matrices, seeds


def literal_coherence(entries):
    units = entries / np.linalg.norm(entries, axis=0)
    return np.abs(np.triu(units.T @ units, 1)).max()


@given(matrices() | st.builds(Identity, st.integers(1, 9)), seeds)
def test_a_matrix_agrees_with_its_entries(matrix, rng):
    entries = matrix.dense()
    vectors, symbols = rng.normal(size=(2, 3, matrix.columns)), rng.normal(size=(3, matrix.rows))
    assert_allclose(matrix.apply(vectors), vectors @ entries.T, atol=1e-10)
    assert_allclose(matrix.adjoint(symbols), symbols @ entries, atol=1e-10)
    assert_allclose(matrix.singular_values(), np.linalg.svd(entries, compute_uv=False), rtol=1e-6)
    assert matrix.condition() == pytest.approx(np.linalg.cond(entries))
    assert matrix.coherence() == pytest.approx(literal_coherence(entries), abs=1e-9)
    assert matrix.coherence() >= welch_bound(matrix.rows, matrix.columns) - 1e-9
    assert matrix.apply(vectors.astype(np.float32)).dtype == np.float32


def test_a_large_gaussian_matrix_has_the_range_of_its_whole_spectrum():
    matrix = build_matrix("gaussian", 640, 1600)
    values = np.linalg.svd(matrix.dense().astype(float), compute_uv=False)
    assert matrix.singular_range() == pytest.approx(values[[0, -1]], rel=1e-5)


def test_a_frame_in_blocks_is_still_tight(monkeypatch):
    monkeypatch.setattr(harmonic, "BLOCK", 32)
    monkeypatch.setattr(harmonic, "FEWEST_BLOCK_ROWS", 4)
    frame = harmonic.HarmonicFrame(55, 111, 1.0, seed=0)
    entries = frame.dense()
    assert (entries == 0).mean() > 0.6
    assert_allclose(frame.apply(np.eye(111)), entries.T, atol=1e-12)
    assert_allclose(entries @ entries.T, 111 * np.eye(55), atol=1e-10)
    assert frame.coherence() == pytest.approx(literal_coherence(entries))


def test_the_search_for_frequencies_is_that_with_a_fresh_gram_matrix_at_each_swap():
    length, rng = 301, derive_rng(0, "harmonic frequencies")
    inside, outside = np.split(rng.permutation(np.arange(1, 151)), [60])
    waves, tried = np.cos(2 * np.pi * np.outer(np.arange(151), np.arange(1, length)) / length), []
    for _ in range(length):
        gram = waves[inside].sum(axis=0)
        tried.append((np.abs(gram).max(), sorted(inside)))
        slope = waves @ gram**7
        slope += 0.3 * slope[1:].std() * rng.random(151)
        leaving, entering = slope[inside].argmax(), slope[outside].argmin()
        inside[leaving], outside[entering] = outside[entering], inside[leaving]
    assert harmonic._frequencies(60, np.zeros(0, int), length, 0)["pairs"].tolist() == min(tried)[1]


@given(matrices(), gain_lists, st.sampled_from([0, 0.1, 2]), seeds)
def test_the_forward_operators_are_the_papers(matrix, gains, sigma, rng):
    forward = (
        perturbed_operator(matrix, gains, sigma, rng) if sigma else forward_operator(matrix, gains)
    )
    own = forward.perturbations if sigma else [0] * len(gains)
    blocks = [c * (matrix.dense() + g) / len(gains) for c, g in zip(gains, own, strict=True)]
    symbols = rng.normal(size=matrix.rows)
    for operator, entries, shape in (
        (forward, np.hstack(blocks), (len(gains), matrix.columns)),
        (forward.averaged(), sum(blocks), (matrix.columns,)),
    ):
        inputs = rng.normal(size=shape)
        assert_allclose(operator.dense(), entries, atol=1e-9)
        assert_allclose(operator.apply(inputs), entries @ inputs.ravel(), atol=1e-9)
        assert_allclose(operator.adjoint(symbols), (symbols @ entries).reshape(shape), atol=1e-9)


@pytest.mark.slow
def test_the_default_frame_at_the_papers_size():
    frame = build_matrix("harmonic", 3925, 7850)
    symbols = np.random.default_rng(0).normal(size=3925)
    # XXᵀ = d·I: tight, with the power of A.
    assert_allclose(frame.apply(frame.adjoint(symbols)), 7850 * symbols, atol=1e-8)
    assert welch_bound(3925, 7850) == pytest.approx(0.0113, abs=5e-5)
    assert frame.coherence() <= 0.02
    papers = build_matrix("harmonic", 3925, 7850, power="paper")
    assert papers.singular_range() == pytest.approx((141.42, 141.42), abs=0.005)
    assert 10 * np.log10(papers.row_power / frame.row_power) == pytest.approx(4.06, abs=0.005)


@pytest.mark.parametrize("kind", ["harmonic", "dense"])
def test_optimising_lowers_coherence_below_a_random_tight_frames(kind):
    random = np.linalg.qr(np.random.default_rng(0).normal(size=(120, 60)))[0].T
    frame = build_matrix(kind, 60, 120)
    assert frame.coherence() < 0.6 * literal_coherence(random)
    assert np.mean(frame.dense() ** 2) == pytest.approx(1)


def test_a_matrix_may_not_expand():
    with pytest.raises(InputError, match="compression of at least 1"):
        build_matrix("harmonic", 9, 8)


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=20), st.floats(0.01, 1))
def test_sparsifying_keeps_the_largest_entries_and_breaks_ties_by_index(entries, keep):
    update = np.array(entries, float)
    kept = np.argsort(-np.abs(update), kind="stable")[: kept_count(len(update), keep)]
    expected = np.where(np.isin(np.arange(len(update)), kept), update, 0)
    assert sparsify(update[None], keep=keep).tolist() == [expected.tolist()]


def test_the_papers_threshold_keeps_entries_equal_to_it():
    assert sparsify(np.array([[0.5, -1, 2, -0.99]]), delta=1).tolist() == [[0, -1, 2, 0]]
