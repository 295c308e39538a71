# Additive shares for two servers, with a proof that each update is short.
_target_: secagg_bench.aggregators.two_servers.TwoServerVerified
