# All 70,000 MNIST images, downloaded once.
_target_: secagg_bench.workloads.images.ImageWorkload
dataset: mnist_full
