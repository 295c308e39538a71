# Federated training through the scheme, with the attack watching every round.
_target_: secagg_bench.experiment.measures.training.Training
rounds: 50
participants: null  # in each round: a count, or a fraction of the clients; null is everyone
optimiser: adam  # the server's; or sgd
learning_rate: 0.02
momentum: 0.0  # of sgd
error_feedback: true  # clients carry over what the scheme left unsent
tuning: 0  # runs on public data that choose the learning rate and the clipping norm
recover: true  # she also recovers updates and records; false leaves the membership test
