# The server sends a model that copies images into its gradient.
_target_: secagg_bench.attacks.learning.Imprint
bins: 128  # an image comes out exactly if it is alone in its bin
