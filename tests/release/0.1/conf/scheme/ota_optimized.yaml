# Over the air, with the optimised matrix W*.
defaults:
  - /options/radio@_here_
  - _self_

_target_: secagg_bench.aggregators.over_the_air.OverTheAir
