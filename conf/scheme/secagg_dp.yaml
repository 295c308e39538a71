# Clipping and shares of Skellam noise inside the secure sum.
defaults:
  - /options/shared_noise@_here_
  - /options/adaptive@_here_
  - /options/masking@_here_
  - _self_

_target_: secagg_bench.aggregators.secagg_dp.SecAggDP
sparse: false  # mask with a few neighbours, as secagg_plus does, on a graph sized for:
corrupt: 0.05  # this fraction of corrupt clients, or tolerated_colluders if that is more
dropout: 0.05  # and this fraction of dropouts, or tolerated_dropouts
neighbours: null  # or give the sparse graph's degree
