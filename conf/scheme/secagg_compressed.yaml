# Sparsify and compress as over the air, then mask.
_target_: secagg_bench.aggregators.secagg.SecAggCompressed
