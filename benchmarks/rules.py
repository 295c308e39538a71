"""At 25 × 50,890 the median, Krum and mixing take at most half of ByzFL's CPU time.

Every rule needs at most twice the updates' size in memory. Run: pip install --no-deps byzfl
"""

import importlib
import importlib.util
import sys
import time
import tracemalloc

import numpy as np
from threadpoolctl import threadpool_limits

import secagg_bench as sb
from secagg_bench.aggregators.rules.builtin import RULES, Krum, Mean, Median, NearestMixing

POISONERS, REPEATS = 5, 15
MOST_TIME, MOST_MEMORY = 0.5, 2


def byzfl():
    """Its rules alone, since the package itself imports torchvision."""
    sys.modules["byzfl"] = importlib.util.module_from_spec(importlib.util.find_spec("byzfl"))
    return importlib.import_module("byzfl.aggregators")


def seconds(function, argument):
    started = time.process_time()
    function(argument)
    return time.process_time() - started


def peak(rule, groups):
    tracemalloc.start()
    rule.combine(groups)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most / groups.means.nbytes


def main():
    theirs = byzfl()
    updates = np.random.default_rng(0).standard_normal((25, 50_890), np.float32)
    groups = sb.Groups(updates, np.ones(len(updates)), POISONERS)
    pairs = {
        "median": (Median(), theirs.Median()),
        "krum": (Krum(), theirs.Krum(POISONERS + 1)),  # it counts one neighbour more
        "mixing": (NearestMixing(Mean()), theirs.NNM(POISONERS)),  # ours also takes their mean
    }
    ratios = []
    with threadpool_limits(1):
        for name, (rule, other) in pairs.items():
            timed = [
                (seconds(rule.combine, groups), seconds(other, updates)) for _ in range(REPEATS)
            ]
            ours, others = np.median(timed, axis=0)
            ratios.append(ours / others)
            print(f"{name}: {1e3 * ours:.1f} ms against {1e3 * others:.1f} ms, {ratios[-1]:.2f}")
    peaks = []
    for name, kind in RULES.items():
        peaks += [peak(kind(), groups), peak(NearestMixing(kind()), groups)]
        print(f"{name}: {peaks[-2]:.2f} of the updates' size, and {peaks[-1]:.2f} after mixing")
    if max(ratios) > MOST_TIME or max(peaks) > MOST_MEMORY:
        raise SystemExit("A rule took too long, or too much memory.")


if __name__ == "__main__":
    main()
