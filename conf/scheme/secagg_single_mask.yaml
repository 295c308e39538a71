# Pairwise masks with no self mask. A late client breaks it.
_target_: secagg_bench.aggregators.secagg.SecAggSingleMask
