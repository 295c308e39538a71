# The server replaces the whole model by one that copies images into its gradient.
_target_: secagg_bench.attacks.learning.Imprint
bins: 128  # an image comes out exactly if it is alone in its bin
oracle_noise: false  # true tells her the noise levels that follow the clients' data
participants: null  # that she picks for her round; null is everyone
