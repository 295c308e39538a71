"""Memory at scale, and bytes against Bonawitz et al.'s formula. Give one case per process.

Targets: `clients` and `dimension` under 4 GB each; `bytes` within 10% of the formula.
"""

import argparse
import math
import resource
import sys
import time

import numpy as np

from secagg_bench.protocol import (
    FixedPoint,
    Parameters,
    default_threshold,
    graph_parameters,
    run_round,
)

# clients, dimension, bits, and the rate of corruption and of dropouts (None: the complete graph)
CASES = {
    "clients": (10_000, 7_850, 22, 0.05),
    "dimension": (20, 11_700_000, 22, 0.05),
    "bytes": (256, 2**18, 16, None),
}


def formula_bytes(clients, dimension, bits):
    """What one client sends and receives: 2n keys, 5n − 4 shares and the masked vector."""
    modulus = clients * (2**bits - 1) + 1
    return ((7 * clients - 4) * 256 + dimension * math.ceil(math.log2(modulus))) / 8


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    clients, dimension, bits, rate = CASES[parser.parse_args().case]
    neighbours, threshold = (
        graph_parameters(clients, rate, rate) if rate else (None, default_threshold(clients))
    )
    dropouts = dict.fromkeys(range(round(clients * (rate or 0))), "masked_input")
    code = FixedPoint(clients, dimension, bits=bits)
    parameters = Parameters(clients, code.length, code.modulus_bits, threshold, neighbours)
    truth = np.zeros(dimension)

    def inputs(client):
        update = np.random.default_rng(client).random(dimension, np.float32)
        if client not in dropouts:
            np.add(truth, update, out=truth)
        return code.encode(client, update)

    cpu, wall = time.process_time(), time.perf_counter()
    record = run_round(parameters, inputs, dropouts=dropouts, record=False)
    mean, count = code.decode(record.total, len(record.contributors))
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    error = np.abs(mean - truth / count).max() / code.step
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit

    print(f"n = {clients:,}, d = {dimension:,}, k = {neighbours}, t = {threshold}")
    print(f"{cpu:.1f} CPU s, {wall:.1f} s, peak {peak / 1e9:.2f} GB, error {error:.2f} steps")
    moved = record.costs.uplink_bytes + record.costs.downlink_bytes
    print(f"{moved:,.0f} bytes per client")
    if neighbours is None:
        expected = formula_bytes(clients, dimension, bits)
        print(f"{expected:,.0f} by the formula: {moved / expected:.3f} times")
    if not error <= 0.5:
        raise SystemExit("The mean is wrong.")


if __name__ == "__main__":
    main()
