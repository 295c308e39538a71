# Clipping at each client, and Gaussian noise from a trusted server.
_target_: secagg_bench.aggregators.private.CentralDP
