# Your own torch Dataset of (input, class).
_target_: secagg_bench.workloads.own_dataset.TorchWorkload
