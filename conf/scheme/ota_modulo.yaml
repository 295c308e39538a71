# Over the air, under uniform masks that wrap around.
defaults:
  - ota_uncompressed
  - _self_

_target_: secagg_bench.aggregators.ota_modulo.OtaModulo
clip: 1.0  # the range of an entry of the mean; the power grows with its square
threshold: null  # shares that rebuild a dropout's key; null is just over two thirds
