# Over the air, with clipping and shares of Gaussian noise.
_target_: secagg_bench.aggregators.private.OtaDP
