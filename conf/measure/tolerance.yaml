# The dropouts that a round survives and the poisoners that it rejects. The attack plays no part.
_target_: secagg_bench.experiment.measures.tolerance.Tolerance
