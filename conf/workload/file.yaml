# Your own updates. Measures that need the clients' data stay empty.
_target_: secagg_bench.workloads.file.FileWorkload
path: ???  # a .npy, .npz, .safetensors or .pt file, a folder with one per client, or a pattern
key: null  # which entry holds the updates, when a file has several
counts: null  # sample counts: a list, the name of an array or file, or equal; null finds an obvious one
base: null  # the global model to subtract, when the files hold weights and not changes
tensors: null  # patterns of the tensors' names, as in [fc.*,-*.bias]; a leading - leaves out
