# Clipping and Gaussian noise at each client.
_target_: secagg_bench.aggregators.private.LocalDP
