# Over the air, with every entry as one symbol.
defaults:
  - /options/radio@_here_
  - _self_

_target_: secagg_bench.aggregators.ota_uncompressed.OtaUncompressed
compression: 1.0
keep: 1.0
matrix: identity
decoder: linear
