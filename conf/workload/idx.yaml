# Your own images in IDX files.
_target_: secagg_bench.workloads.images.ImageWorkload
dataset: idx
