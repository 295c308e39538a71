# Double masking on a sparse graph.
_target_: secagg_bench.aggregators.secagg.SecAggPlus
