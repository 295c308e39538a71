# Homomorphic encryption under one key that all clients share. Needs the extra `he`.
_target_: secagg_bench.aggregators.ckks.Ckks
