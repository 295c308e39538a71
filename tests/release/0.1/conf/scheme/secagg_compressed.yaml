# Sparsify and compress as over the air, then mask.
defaults:
  - /options/compressing@_here_
  - /options/masking@_here_
  - _self_

_target_: secagg_bench.aggregators.secagg_compressed.SecAggCompressed
