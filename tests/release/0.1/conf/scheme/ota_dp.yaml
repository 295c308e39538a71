# Over the air, with clipping and shares of Gaussian noise.
defaults:
  - /options/shared_noise@_here_
  - /options/radio@_here_
  - _self_

_target_: secagg_bench.aggregators.ota_dp.OtaDP
