"""The over-the-air library against its peers, in CPU time. Give one case per process.

lasso      scikit-learn's objective within 0.1% on the same W*, at least 10 times faster
decoders   message passing at least 6 dB better than the lasso at its best β
perturbed  a round of 1,000 clients at least 1,000 times faster than building each G_m
scale      d = 11.7 million in under 6 GB, and ten times d in at most 15 times the time
frames     cond and coherence beside the Welch bound; `frames --dense` takes minutes
"""

import argparse
import resource
import sys
import time

import numpy as np
from sklearn.linear_model import Lasso

import secagg_bench as sb
from secagg_bench.linear.compression import welch_bound
from secagg_bench.linear.dense import DenseMatrix
from secagg_bench.linear.lasso import lasso
from secagg_bench.linear.sparsify import sparsify
from secagg_bench.ota.matrices import build_matrix
from secagg_bench.scoring.errors import nmse_db
from secagg_bench.workloads.images import ImageWorkload

D, S = 7850, 3925


def timed(function, *arguments, **options):
    started = time.process_time()
    return function(*arguments, **options), time.process_time() - started


def gradients(clients):
    workload = ImageWorkload(clients=clients, samples=200, overlap=clients > 10)
    return workload.draw(seed=0).updates(range(clients))


def received(result):
    """The paper's y."""
    return result.transcript.at_server().values[0].astype(float) / len(result.contributors)


def lasso_speed(options):
    updates, met = gradients(10), True
    for name in ("ota_optimized", "ota_gaussian"):
        result = sb.load_scheme(name, keep=0.05).aggregate(updates, seed=0)
        matrix, symbols = result.transcript.compression, received(result)
        entries = np.asfortranarray(matrix.dense(), np.float32)
        for share in (0.1, 0.01, 0.001):
            beta = share * np.abs(matrix.adjoint(symbols)).max()
            ours, seconds = timed(lasso, symbols, matrix, beta)
            # The peer stops at the same relative duality gap as ours, 0.1%.
            tolerance = 1e-3 * objective(matrix, symbols, beta, ours) / (symbols @ symbols)
            peer = Lasso(beta / S, fit_intercept=False, copy_X=False, tol=tolerance, max_iter=10**5)
            _, peers = timed(peer.fit, entries, symbols.astype(np.float32), check_input=False)
            mine, theirs = (objective(matrix, symbols, beta, x) for x in (ours, peer.coef_))
            print(
                f"{name}, β = {share:g}·‖Xᵀy‖∞: {seconds:.3f} s against {peers:.2f} s, "
                f"{peers / seconds:.1f} times faster; objective {mine / theirs - 1:+.4%}"
            )
            met &= mine <= 1.001 * theirs and (name == "ota_gaussian" or peers >= 10 * seconds)
    return met


def objective(matrix, symbols, beta, estimate):
    estimate = estimate.astype(float)
    return np.sum((symbols - matrix.apply(estimate)) ** 2) / 2 + beta * np.abs(estimate).sum()


def decoders(options):
    margins = []
    for keep, clients in ((0.05, 10), (0.05, 1000), (0.1, 1000)):
        updates = gradients(clients)
        truth = sparsify(updates, keep=keep).mean(axis=0, dtype=float)
        support = np.count_nonzero(truth)
        for sigma in (0, 0.1):
            passing, held_out = (
                sb.load_scheme("ota_perturbed", keep=keep, sigma=sigma, decoder=decoder).aggregate(
                    updates, seed=0
                )
                for decoder in ("message_passing", "lasso")
            )
            matrix, symbols = passing.transcript.compression, received(passing)
            # Only this baseline may see the truth.
            betas = np.abs(matrix.adjoint(symbols)).max() * np.logspace(-6, -1, 16)
            best = min(nmse_db(lasso(symbols, matrix, beta), truth) for beta in betas)
            chosen, ours = (nmse_db(result.mean, truth) for result in (held_out, passing))
            margins.append(min(best, chosen) - ours)
            print(
                f"{keep:.0%} kept, M = {clients:,}, σ = {sigma}, support {support:,}: "
                f"lasso {chosen:.1f} dB, at its best β {best:.1f} dB; message passing {ours:.1f} dB"
            )
    print(f"least margin {np.min(margins):.1f} dB")
    return np.min(margins) >= 6


def perturbed(options):
    updates, scheme = gradients(1000), sb.load_scheme("ota_perturbed")
    scheme.prepare(*updates.shape)
    seconds = np.median([timed(scheme.aggregate, updates, seed=seed)[1] for seed in range(3)])
    rng = np.random.default_rng(0)

    def literal(update):
        return 0.1 * (rng.standard_normal((S, D), np.float32) @ update)

    floor = np.median([timed(literal, update)[1] for update in updates[:5]]) * len(updates)
    print(f"round {seconds:.2f} s; every G_m {floor:.0f} s: {floor / seconds:,.0f} times faster")
    return floor >= 1000 * seconds


def scale(options):
    times = []
    for d in (1_170_000, 11_700_000):
        # The clients' large entries share a tenth of the places, so the mean is sparse.
        rng = np.random.default_rng(0)
        updates = rng.standard_normal((10, d), np.float32)
        updates *= np.where(rng.random(d) < 0.1, 1e-3, 1e-5).astype(np.float32)
        result, seconds = timed(
            sb.load_scheme("ota_optimized", keep=0.05).aggregate, updates, seed=0
        )
        error = nmse_db(result.mean, result.sent.mean(axis=0))
        print(
            f"d = {d:,}: {result.cost.seconds:.1f} s, {seconds:.1f} s with set-up, {error:.1f} dB"
        )
        times.append(result.cost.seconds)
        del result, updates
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    print(f"{times[1] / times[0]:.1f} times the time; peak {peak:.2f} GB")
    return peak < 6 and times[1] <= 15 * times[0] and error < -20


def frames(options):
    met = True
    for rows, kinds in ((S // 10, 3), (S, 3 if options.dense else 2)):
        for kind in ("gaussian", "harmonic", "dense")[:kinds]:
            matrix, seconds = timed(build_matrix, kind, rows, 2 * rows)
            # From the entries, so that a frame is not taken at its word.
            literal = DenseMatrix(matrix.dense(), matrix.entry_power, tight=False)
            values, coherence = literal.singular_values(), literal.coherence()
            condition = values[0] / values[-1]
            print(
                f"{kind} {rows:,} × {2 * rows:,}: cond {condition:.6f}, coherence {coherence:.4f}, "
                f"Welch bound {welch_bound(rows, 2 * rows):.4f}, built or loaded in {seconds:.1f} s"
            )
            if (kind, rows) == ("harmonic", S):
                met = condition < 1.001 and coherence <= 0.02
    return met


CASES = {
    "lasso": lasso_speed,
    "decoders": decoders,
    "perturbed": perturbed,
    "scale": scale,
    "frames": frames,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--dense", action="store_true", help="optimise a dense W* at full size")
    options = parser.parse_args()
    if not CASES[options.case](options):
        raise SystemExit("A target was missed.")


if __name__ == "__main__":
    main()
