# Clipping and Gaussian noise at each client.
defaults:
  - /options/private@_here_
  - /options/adaptive@_here_
  - _self_

_target_: secagg_bench.aggregators.local_dp.LocalDP
