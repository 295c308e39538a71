# The paper's condition numbers, beside their bounds. The attack plays no part.
_target_: secagg_bench.experiment.measures.conditioning.Conditioning
