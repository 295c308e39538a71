"""Tables: how fast they load, and how many rows come out of an untrained MLP's updates.

`load` times 100 MB tables beside pandas alone, and fails above 3 times its CPU time.
`recover PATH LABEL` runs whole cells with a row a client, and fails under 95% exact in the clear.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import secagg_bench as sb
from secagg_bench.experiment.measures.leakage import score_attack
from secagg_bench.experiment.trial import Trial
from secagg_bench.workloads.tables import TableWorkload

SEEDS = (1001, 1002, 1003, 1004, 1005)  # no constant was tuned on these
COLUMNS = "records_exact", "records_exact_chance", "fields_right", "fields_right_chance"


def report(name, scheme, clients, **options):
    workload, rows = TableWorkload(clients=clients, samples=1, **options), []
    start = time.process_time()
    for seed in SEEDS:
        trial = Trial(scheme, sb.load_attack("curious_server"), workload, seed)
        loop = trial.loop(trial.draw_cohort())
        loop.play()
        row = score_attack(trial, loop).row
        rows.append([row.get(column, np.nan) for column in (*COLUMNS, "records_identified")])
    exact, lucky, fields, chance, identified = np.mean(rows, axis=0)
    print(
        f"{name:7}{clients:3} clients: {exact:4.0%} exact (chance {lucky:.0%}), {fields:4.0%} of "
        f"fields (chance {chance:.0%}), {identified:4.0%} identified, "
        f"{(time.process_time() - start) / len(SEEDS):.1f} CPU-s a trial",
        flush=True,
    )
    return exact


def recover(sums, **options):
    torch.set_num_threads(1)
    exact = report("plain", sb.load_scheme("plain"), 20, **options)
    for clients in sums:
        report("secagg", sb.load_scheme("secagg", clip="auto"), clients, **options)
    return exact >= 0.95


def numeric(rng, rows=525_000):
    frame = pd.DataFrame(rng.normal(size=(rows, 20)).round(6))
    return frame.assign(label=rng.integers(2, size=rows))


def mixed(rng, rows=930_000):
    amounts = {f"amount{at}": rng.lognormal(8, 1, rows).round(2) for at in range(4)}
    kinds = {
        f"kind{size}": rng.choice([f"kind {at}" for at in range(size)], rows) for size in (3, 6, 12)
    }
    return pd.DataFrame(
        {
            "id": [f"P{at:07}" for at in rng.permutation(rows)],
            "day": (np.datetime64("2020-01-01") + rng.integers(2000, size=rows)).astype(str),
            "age": rng.integers(18, 90, rows),
            **amounts,
            **kinds,
            "note": [f"seen, visit {at}" for at in rng.integers(10**6, size=rows)],
            "label": rng.choice(["yes", "no"], rows),
            "score": np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows).round(3)),
        }
    )


def cpu_seconds(job, *arguments):
    start = time.process_time()
    job(*arguments)
    return time.process_time() - start


def load():
    ratios = []
    for make in numeric, mixed:
        with tempfile.TemporaryDirectory() as folder:
            make(np.random.default_rng(0)).to_csv(path := Path(folder, "rows.csv"), index=False)
            times = []
            for _ in range(7):
                path.touch()  # or else the rows are remembered
                times.append(
                    [cpu_seconds(pd.read_csv, path), cpu_seconds(TableWorkload(path=path).load)]
                )
            theirs, ours = np.min(times, axis=0)
            ratios.append(ours / theirs)
            print(
                f"{make.__name__:8}{path.stat().st_size / 1e6:4.0f} MB: {ours:.2f} CPU-s, "
                f"pandas {theirs:.2f}, ratio {ratios[-1]:.1f}"
            )
    return max(ratios) <= 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = parser.add_subparsers(required=True)
    jobs.add_parser("load").set_defaults(job=load)
    rows = jobs.add_parser("recover")
    rows.set_defaults(job=recover)
    rows.add_argument("path")
    rows.add_argument("label")
    rows.add_argument("--sums", type=int, nargs="*", default=[5, 10, 20, 40])
    options = vars(parser.parse_args())
    raise SystemExit(not options.pop("job")(**options))


if __name__ == "__main__":
    main()
