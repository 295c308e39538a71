"""What the membership test identifies in line-ups of 100, beside reconstructions and a ceiling.

python benchmarks/membership.py [JOB ...] [--seeds 100 101] [--fashion FOLDER]

FOLDER holds Fashion-MNIST's IDX files, which are otherwise downloaded. The ResNet jobs need the
`hf` extra, and take Fashion-MNIST at 64 pixels unless --photos names a folder of class folders.
"""

import argparse
import time

import numpy as np
import torch

import secagg_bench as sb
from secagg_bench.aggregators.steps.shaping import clipped
from secagg_bench.experiment.trial import Trial
from secagg_bench.scoring.line_ups import LineUps
from secagg_bench.scoring.records import compared, line_up_scores, questioned
from secagg_bench.scoring.score import Facts
from secagg_bench.workloads.images import ImageWorkload
from secagg_bench.workloads.records import Records

RESNET = {"model": "microsoft/resnet-18", "side": 64}
MNIST = {"dataset": "mnist"}
SECAGG, RANGED = sb.load_scheme("secagg"), sb.load_scheme("secagg", clip="auto")
NOISY = sb.load_scheme("secagg_dp", epsilon=100, rounds=50)
# Sums over changing participants give each client's update by itself.
SEPARATING = sb.load_attack("disaggregation", rounds=10, participants=3)
# Each job's scheme, attack and workload, and the least share that it must identify.
JOBS = {
    "mnist": (SECAGG, sb.Attack(), MNIST, 0.88),
    "fashion": (SECAGG, sb.Attack(), {}, 0.88),
    "noisy": (NOISY, sb.load_attack("disaggregation"), MNIST, 0.18),
    "resnet-sum": (RANGED, sb.Attack(), RESNET, 0.75),
    "resnet-one": (RANGED, SEPARATING, RESNET | {"clients": 5}, 0.95),
}


def informed(observation, line_ups, facts):
    """The share for the best test of one who also knows every other record of every client."""
    (truth, task), limit = facts.data(), facts.loop.public.disclosure.clip_norm
    filters = np.linalg.solve(observation.noise_covariance, observation.mixing).T
    sent = np.stack([facts.sent[client] for client in range(observation.clients)])
    residuals = filters @ (observation.values - observation.mixing @ sent)
    candidates, wins = line_ups.question.candidates, []
    pairs = line_ups.private
    for client, place, decoys in zip(pairs.clients, pairs.places, pairs.rivals, strict=True):
        own = truth.private[client]
        rest = own.take([not np.array_equal(one, candidates.inputs[place]) for one in own.inputs])
        data = [Records.joined([rest, candidates.take([decoy])]) for decoy in decoys]
        changes = clipped(task.updates(task.model, data, range(len(data))), limit) - sent[client]
        precision = filters[client] @ observation.mixing[:, client]
        wins.append(
            np.all(changes @ residuals[client] < precision * np.vecdot(changes, changes) / 2)
        )
    return np.mean(wins)


def run(scheme, attack, workload, seed):
    trial = Trial(scheme, attack, workload, seed)
    loop = trial.loop(trial.draw_cohort())
    evidence, started = loop.play(), time.process_time()
    claims = attack.infer(evidence, np.random.default_rng(seed))
    inferred, facts = time.process_time(), Facts(loop, evidence.targets)
    scores = questioned(attack, claims, facts).membership.scores
    seconds = {
        "estimate and recover, s": inferred - started,
        "test, s": time.process_time() - inferred,
    }
    line_ups = LineUps.draw(facts)
    row = line_up_scores(scores, line_ups, facts)
    row = {name: row[name] for name in ("records_identified", "records_identified_chance")}
    if claims.reconstruction is not None:
        drawn = compared(claims.reconstruction, facts)[0]
        row["images_identified"] = drawn["images_identified"]
    if loop.public.disclosure.clip_norm:
        row["knowing all other records"] = informed(claims.observation, line_ups, facts)
    return row | seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=[*JOBS][:3], help=str([*JOBS]))
    parser.add_argument(
        "--seeds", nargs="+", type=int, default=[*range(100, 110), *range(200, 210)]
    )
    parser.add_argument("--fashion")
    parser.add_argument("--photos")
    given, missed = parser.parse_args(), []
    torch.set_num_threads(1)
    for job in given.jobs:
        scheme, attack, options, least = JOBS[job]
        data = {"dataset": "idx" if given.fashion else "fashion_mnist", "path": given.fashion}
        if given.photos and "model" in options:
            data = {"dataset": "folder", "path": given.photos}
        workload = ImageWorkload(**options, **({} if "dataset" in options else data))
        rows = [run(scheme, attack, workload, seed) for seed in given.seeds]
        print(f"{job}: the mean of {len(rows)} seeds, and its standard error")
        for column in rows[0]:
            values = [row[column] for row in rows]
            error = np.std(values) / np.sqrt(max(len(values) - 1, 1))
            print(f"  {column:28}{np.mean(values):7.3f} ± {error:.3f}", flush=True)
        if np.mean([row["records_identified"] for row in rows]) < least:
            missed.append(f"{job} identified less than {least:.0%}")
    if missed:
        raise SystemExit("; ".join(missed))


if __name__ == "__main__":
    main()
