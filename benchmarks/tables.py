"""Rows out of an untrained MLP's updates, one row a client, through whole cells.

Give a CSV and its label. Target: 95% of the rows exact without protection.
"""

import argparse
import time

import numpy as np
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("label")
    parser.add_argument("--sums", type=int, nargs="*", default=[5, 10, 20, 40])
    options = vars(parser.parse_args())
    sums = options.pop("sums")
    torch.set_num_threads(1)
    exact = report("plain", sb.load_scheme("plain"), 20, **options)
    for clients in sums:
        report("secagg", sb.load_scheme("secagg", clip="auto"), clients, **options)
    raise SystemExit(bool(exact < 0.95))


if __name__ == "__main__":
    main()
