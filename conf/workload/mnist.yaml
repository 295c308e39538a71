# The 5,000 packaged MNIST images. Needs no network.
_target_: secagg_bench.workloads.images.ImageWorkload
