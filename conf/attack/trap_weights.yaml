# The server keeps the agreed layers, with weights that copy images into their gradient.
_target_: secagg_bench.attacks.learning.TrapWeights
load: null  # images of a round that fire each unit; null lets her choose by rehearsal
oracle_noise: false  # true tells her the noise levels that follow the clients' data
