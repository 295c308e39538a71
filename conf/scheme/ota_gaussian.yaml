# Over the air, with a shared Gaussian matrix A.
_target_: secagg_bench.aggregators.ota.OtaGaussian
