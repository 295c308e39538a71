# Double masking on the complete graph.
defaults:
  - /options/masking@_here_
  - _self_

_target_: secagg_bench.aggregators.secagg.SecAgg
