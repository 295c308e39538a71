# Double masking on the complete graph.
_target_: secagg_bench.aggregators.secagg.SecAgg
