"""CPU time of one round with 10% dropouts, beside its primitives' floor and Flower's SecAgg+.

Targets at the default size: 80 times less CPU than Flower, and at most 1.5 times the floor.
"""

import argparse
import os
import statistics
import time
import timeit
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

import secagg_bench as sb
from secagg_bench.flower import library
from secagg_bench.protocol import FixedPoint, Parameters, default_threshold, run_round, shamir

REPEATS = 7


def our_round(updates, dropped, threshold):
    """CPU seconds from raw updates to the decoded mean, and that mean."""
    start = time.process_time()
    code = FixedPoint(*updates.shape)
    record = run_round(
        Parameters(len(updates), code.length, code.modulus_bits, threshold),
        lambda client: code.encode(client, updates[client]),
        dropouts=dict.fromkeys(dropped, "masked_input"),
        record=False,
    )
    mean, _ = code.decode(record.total, len(record.contributors))
    return time.process_time() - start, mean


def floor(clients, dimension, dropped, threshold):
    """CPU seconds by primitive: the protocol's count of each, times its cost in a bare loop."""
    alive, peers = clients - dropped, clients - 1
    secret = os.urandom(32)
    key, public = X25519PrivateKey.generate(), X25519PrivateKey.generate().public_key()
    sealer = AESGCM(secret)

    block = 1 << 16
    zeros, buffer = bytes(block), bytearray(block + 16)
    total, mask = np.zeros(block // 4, np.uint32), np.frombuffer(buffer, np.uint32, block // 4)
    stream = Cipher(algorithms.AES(secret[:16]), modes.CTR(secret[16:])).encryptor()

    def mask_block():
        stream.update_into(zeros, buffer)
        np.add(total, mask, out=total)

    pair_masks = alive * peers + dropped * alive
    agreements = clients * peers + pair_masks
    primitives = {
        "X25519 keys": (2 * clients + dropped, X25519PrivateKey.generate),
        "X25519 agreements": (agreements, lambda: key.exchange(public)),
        "HKDF": (agreements, lambda: HKDF(SHA256(), 32, None, b"label").derive(secret)),
        "AES-GCM": ((clients + alive) * peers, lambda: sealer.encrypt(bytes(12), bytes(74), None)),
        "Shamir": (
            2 * clients,
            lambda: shamir.split(secret, threshold, range(clients), os.urandom),
        ),
        "AES-CTR and add": ((pair_masks + 2 * alive) * 4 * dimension / block, mask_block),
    }
    calls = 200
    return {
        name: count * timeit.timeit(operation, timer=time.process_time, number=calls) / calls
        for name, (count, operation) in primitives.items()
    }


def flower_round(updates, dropped, threshold):
    """CPU seconds of Flower's parties, without the serialising between them; and the mean."""
    # Its default clip of 8 and 2^22 levels are ours too.
    scheme = sb.load_scheme("flower", reconstruction_threshold=threshold, max_weight=1)
    result = scheme.aggregate(updates, None, dict.fromkeys(dropped, "masked_input"), record=False)
    costs = result.cost.protocol
    return costs.client_cpu.sum() + costs.server_seconds, result.mean


def beside_flower(*round):
    """Flower's round, and our mean CPU seconds meanwhile: a shared machine's speed drifts."""
    ours = []
    with ProcessPoolExecutor(1) as pool:
        flower = pool.submit(flower_round, *round)
        while not (ours and flower.done()):
            ours.append(our_round(*round)[0])
            time.sleep(1)
    return *flower.result(), np.mean(ours)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flower", action="store_true", help="needs the extra `flower`")
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--dimension", type=int, default=100_000)
    options = parser.parse_args()
    clients, dimension = options.clients, options.dimension
    updates = np.random.default_rng(0).standard_normal((clients, dimension), np.float32)
    dropped, threshold = list(range(clients // 10)), default_threshold(clients)
    truth = updates[len(dropped) :].mean(axis=0, dtype=np.float64)

    # In turns, so that both meet the same load on the machine.
    times, floors = [], []
    for _ in range(REPEATS):
        seconds, mean = our_round(updates, dropped, threshold)
        times.append(seconds)
        floors.append(floor(clients, dimension, len(dropped), threshold))
    ours = statistics.median(times)
    parts = {name: statistics.median(each[name] for each in floors) for name in floors[0]}
    print(f"n = {clients}, d = {dimension:,}, t = {threshold}, {len(dropped)} dropouts")
    print(f"ours    {ours:8.3f} s  (median of {REPEATS}), error {np.abs(mean - truth).max():.1e}")
    print(f"floor   {sum(parts.values()):8.3f} s  ours / floor = {ours / sum(parts.values()):.2f}")
    for name, seconds in parts.items():
        print(f"        {seconds:8.3f} s  {name}")

    if options.flower:
        version = library.load()
        seconds, theirs, ours = beside_flower(updates, dropped, threshold)
        gap, step = np.abs(mean - theirs).max(), FixedPoint(clients, dimension).step
        print(f"ours    {ours:8.3f} s  (mean while Flower ran)")
        print(f"Flower  {seconds:8.3f} s  Flower {version} / ours = {seconds / ours:.0f}")
        print(f"The means differ by at most {gap:.1e}; a step is {step:.1e}.")
        if not gap <= 2 * step:
            raise SystemExit("The means disagree, so the times do not compare.")


if __name__ == "__main__":
    main()
