# Your own images in a NumPy archive.
_target_: secagg_bench.workloads.images.ImageWorkload
dataset: npz
