# Over the air, with a shared Gaussian matrix A.
defaults:
  - /options/radio@_here_
  - _self_

_target_: secagg_bench.aggregators.over_the_air.OtaGaussian
matrix: gaussian
