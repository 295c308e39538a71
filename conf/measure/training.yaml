# Federated training through the scheme, with the attack watching every round.
_target_: secagg_bench.experiment.measures.training.Training
