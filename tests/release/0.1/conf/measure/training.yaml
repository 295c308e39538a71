# Federated training through the scheme. The attack plays no part.
_target_: secagg_bench.experiment.measures.training.Training
rounds: 50
participants: null  # sampled in each round; null is everyone
optimiser: adam  # the server's; or sgd
learning_rate: 0.02
error_feedback: true  # with a sparsifying scheme, clients carry unsent entries over
