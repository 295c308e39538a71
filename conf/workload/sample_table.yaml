# A synthetic table of loans. Needs no file. The other options are those of table.
defaults:
  - table
  - _self_

_target_: secagg_bench.workloads.tables.sample.SampleTable
