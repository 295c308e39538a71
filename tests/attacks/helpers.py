from secagg_bench.experiment.measures.leakage import score_attack
from tests.helpers import encounter, trial


def attacked(*arguments, **options):
    """The attack's own scores, without the cost of its controls."""
    loop = encounter(*arguments, **options)
    loop.play()
    return score_attack(trial(*arguments, **options), loop).row
