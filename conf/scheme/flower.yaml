# Flower's own SecAgg+, with the options of its SecAggPlusWorkflow. Needs the extra `flower`.
_target_: secagg_bench.flower.scheme.Flower
