"""Rounds cost linearly: an eavesdropper's 100 rounds take at most 5 times the CPU of its 25."""

import time

import secagg_bench as sb
from secagg_bench.base.seeds import derive_rng
from secagg_bench.experiment.trial import Trial
from secagg_bench.workloads.images import ImageWorkload

LIMIT = 5


def seconds(antennas, rounds):
    """CPU time to play the rounds of ota_optimized, and then to draw its conclusions."""
    attack = sb.load_attack("eavesdropper", antennas=antennas, rounds=rounds)
    trial = Trial(sb.load_scheme("ota_optimized"), attack, ImageWorkload(), 0)
    loop = trial.loop(trial.draw_cohort())
    started = time.process_time()
    evidence = loop.play()
    played = time.process_time()
    attack.infer(evidence, derive_rng(0, "attack"))
    return played - started, time.process_time() - played


def main():
    seconds(1, 1)  # loads the data and builds the matrix
    ratios = []
    for antennas in (1, 16):
        few, many = seconds(antennas, 25), seconds(antennas, 100)
        ratios.append(sum(many) / sum(few))
        print(
            f"{antennas:2} antennas, playing + concluding: {few[0]:.2f} + {few[1]:.2f} s for 25 "
            f"rounds, {many[0]:.2f} + {many[1]:.2f} s for 100, {ratios[-1]:.1f} times as long"
        )
    if max(ratios) > LIMIT:
        raise SystemExit(f"Four times the rounds took more than {LIMIT} times as long.")


if __name__ == "__main__":
    main()
