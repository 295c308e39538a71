# Clipping and shares of Skellam noise inside the secure sum.
defaults:
  - /options/shared_noise@_here_
  - /options/masking@_here_
  - _self_

_target_: secagg_bench.aggregators.secagg_dp.SecAggDP
