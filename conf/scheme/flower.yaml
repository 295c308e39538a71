# Flower's own SecAgg+, with the options of its SecAggPlusWorkflow. Needs the extra `flower`.
_target_: secagg_bench.flower.scheme.Flower
num_shares: 1.0  # a client and its neighbours: an integer counts, a float is a fraction of the clients
reconstruction_threshold: 0.7  # shares that rebuild a key: a float is a fraction of num_shares
max_weight: 1000.0  # what a client sends is scaled by its sample count over this
clipping_range: 8.0  # and then cut to this range
quantization_range: 4194304
modulus_range: 4294967296
