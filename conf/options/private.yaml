epsilon: 4.0  # the target, for one client's updates replaced by zeros
noise_multiplier: null  # a round's noise over clip_norm; replaces epsilon
dp_delta: 1.0e-5
rounds: 1  # the most in which one client takes part; null is as few as fill a training run
clip_norm: 1.0  # of an update
