# CIFAR-10, downloaded once.
_target_: secagg_bench.workloads.images.ImageWorkload
dataset: cifar10
