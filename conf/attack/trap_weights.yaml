# The server keeps the agreed layers, with weights that copy images into their gradient.
_target_: secagg_bench.attacks.learning.TrapWeights
