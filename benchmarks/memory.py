"""A whole cell on all of distilgpt2, controls included, peaks under 2.5 times its updates.

python benchmarks/memory.py [CLIENTS]

It needs the `hf` extra and Linux. The default of 16 clients takes about 11 GB.
"""

import resource
import sys
import time

import secagg_bench as sb
from secagg_bench.base.progress import listening
from secagg_bench.experiment.cell import Cell
from secagg_bench.experiment.measures.leakage import Leakage
from secagg_bench.experiment.trial import Trial
from secagg_bench.workloads.text import TextWorkload

LIMIT = 2.5


def peak_bytes():
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main():
    workload = TextWorkload(clients=int([*sys.argv, 16][1]), samples=1, length=16)
    cell = Cell(
        Trial(sb.load_scheme("secagg", clip="auto"), sb.Attack(), workload, 0), Leakage(), 1
    )
    cell.check(size := workload.size())
    with listening(lambda step: print(f"{peak_bytes() / 1e9:5.1f} GB {step}", flush=True)):
        (measured,) = cell.run("memory")
    row, updates, asked = measured.row, 4 * size.clients * size.dimension, cell.memory(size)
    if row["status"] != "ok":
        raise SystemExit(row["reason"])
    print(
        f"{size.clients} clients, d = {size.dimension:,}: {updates / 1e9:.1f} GB of updates, "
        f"{asked / 1e9:.1f} GB asked for, and a peak of {peak_bytes() / 1e9:.1f} GB, or "
        f"{peak_bytes() / updates:.2f} times the updates. {row['records_exact']:.0%} of the texts "
        f"were read word for word. {time.process_time():.0f} CPU s."
    )
    if peak_bytes() > min(LIMIT * updates, asked):
        raise SystemExit(f"The peak is over {LIMIT} times the updates, or over what was asked for.")


if __name__ == "__main__":
    main()
