# The least adversary who exposes a client.
_target_: secagg_bench.experiment.measures.breaking_point.BreakingPoint
