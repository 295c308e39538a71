# Your own updates. Measures that need the clients' data stay empty.
_target_: secagg_bench.workloads.file.FileWorkload
