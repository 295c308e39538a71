epsilon: 4.0  # the target, for one client's updates replaced by zeros
dp_delta: 1.0e-5
rounds: 1  # over which the target holds
clip_norm: 1.0  # of an update
