# The 70,000 Fashion-MNIST images, downloaded once.
_target_: secagg_bench.workloads.images.ImageWorkload
dataset: fashion_mnist
