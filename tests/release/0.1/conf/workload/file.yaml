# Your own updates. Measures that need the clients' data stay empty.
_target_: secagg_bench.workloads.file.FileWorkload
path: ???  # a .npy, .npz, .safetensors or .pt file, or a folder with one per client
key: null  # which entry holds the updates, when a file has several
counts: null  # sample counts: a list, or the name of an array or file; null finds an obvious one
