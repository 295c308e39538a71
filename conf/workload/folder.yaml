# Your own photos, in one sub-folder per class.
_target_: secagg_bench.workloads.images.ImageWorkload
dataset: folder
