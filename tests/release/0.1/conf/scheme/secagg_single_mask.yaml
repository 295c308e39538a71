# Pairwise masks with no self mask. A late client breaks it.
defaults:
  - /options/masking@_here_
  - _self_

_target_: secagg_bench.aggregators.secagg.SecAggSingleMask
