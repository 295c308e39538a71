# The server replaces the whole model by one that copies images into its gradient.
_target_: secagg_bench.attacks.learning.Imprint
