# What the attack learns, beside the server's accuracy and the round's cost.
_target_: secagg_bench.experiment.measures.leakage.Leakage
