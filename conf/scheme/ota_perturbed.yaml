# Over the air, with each client's own perturbation of the matrix.
_target_: secagg_bench.aggregators.ota.OtaPerturbed
