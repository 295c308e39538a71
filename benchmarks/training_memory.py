"""A watched training run's peak memory: 80 rounds take at most a tenth more than 20."""

import gc
import tracemalloc

import secagg_bench as sb
from secagg_bench.experiment.measures.training import Training
from secagg_bench.experiment.trial import Trial
from secagg_bench.workloads.images import ImageWorkload

FEW, MANY, LIMIT = 20, 80, 1.1
CELLS = (
    (sb.load_scheme("plain"), "curious_server"),
    (sb.load_scheme("central_dp", noise="correlated", rounds=None), "curious_client"),
    (sb.load_scheme("ota_optimized"), "eavesdropper"),
)


def peak(scheme, attack, rounds):
    """The most bytes of arrays and Python objects that are alive at once."""
    trial = Trial(scheme, sb.load_attack(attack), ImageWorkload(), rounds)
    gc.collect()
    tracemalloc.reset_peak()
    Training(rounds=rounds, participants=10).run(trial)
    return tracemalloc.get_traced_memory()[1]


def main():
    tracemalloc.start()
    ratios = []
    for scheme, attack in CELLS:
        peak(scheme, attack, 2)  # loads the data and builds the matrix
        few, many = (peak(scheme, attack, rounds) / 2**20 for rounds in (FEW, MANY))
        ratios.append(many / few)
        print(
            f"{attack} on {type(scheme).__name__}: {few:.1f} MiB for {FEW} rounds, {many:.1f} MiB "
            f"for {MANY}, {ratios[-1]:.3f} times as much"
        )
    if max(ratios) > LIMIT:
        raise SystemExit(f"{MANY} rounds took more than {LIMIT} times the memory of {FEW}.")


if __name__ == "__main__":
    main()
