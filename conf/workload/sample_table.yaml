# A synthetic table of loans. Needs no file.
_target_: secagg_bench.workloads.tables.sample.SampleTable
