# Double masking on a sparse graph.
defaults:
  - /options/masking@_here_
  - _self_

_target_: secagg_bench.aggregators.secagg.SecAggPlus
neighbours: null  # even; null takes it and the threshold from sb.graph_parameters, for:
corrupt: 0.05  # this fraction of corrupt clients
dropout: 0.05  # and this fraction of dropouts
