# Crops of two packaged photographs. Needs no network.
_target_: secagg_bench.workloads.images.ImageWorkload
dataset: sample_photos
