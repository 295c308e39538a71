# The paper's condition numbers, beside their bounds. The attack plays no part.
_target_: secagg_bench.experiment.measures.conditioning.Conditioning
t: 10.0  # the bounds fail with probability at most 2 exp(-t^2/2)
