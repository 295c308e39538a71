import numpy as np

import secagg_bench as sb
from secagg_bench.experiment.measures.leakage import Leakage
from secagg_bench.experiment.schemes import SCHEMES
from secagg_bench.experiment.trial import Trial
from secagg_bench.workloads.file import ArrayWorkload

# Schemes that run another package's code are slow and optional, and have tests of their own.
OWN_SCHEMES = [name for name, scheme in SCHEMES.items() if not scheme.packages]
OWN_SCHEMES.remove("record_dp")  # it needs records, and these tests feed arrays


def sparse_updates(clients=8, dimension=200, seed=0):
    """Independent values on a shared support of one entry in twenty."""
    updates = np.zeros((clients, dimension))
    updates[:, ::20] = np.random.default_rng(seed).normal(0, 0.2, updates[:, ::20].shape)
    return updates


def trial(scheme, attack, workload=None, seed=0, **rest):
    """Schemes and attacks are names or objects; the workload may be an array."""
    workload = sparse_updates() if workload is None else workload
    return Trial(
        sb.load_scheme(scheme) if isinstance(scheme, str) else scheme,
        sb.load_attack(attack) if isinstance(attack, str) else attack,
        ArrayWorkload(workload) if isinstance(workload, np.ndarray) else workload,
        seed,
        **rest,
    )


def scores(*arguments, **options):
    return Leakage().run(trial(*arguments, **options)).row


def encounter(*arguments, **options):
    one = trial(*arguments, **options)
    return one.loop(one.draw_cohort())


def error_db(estimate, truth):
    return 10 * np.log10(np.sum((estimate - truth) ** 2) / np.sum(truth**2))
