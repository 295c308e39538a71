# Over the air, under noise in the null space of the server's channel.
defaults:
  - ota_uncompressed
  - _self_

_target_: secagg_bench.aggregators.ota_zero_forced.OtaZeroForced
noise_ratio: 10.0  # the radiated noise's power over the signal's
threshold: null  # shares that rebuild a dropout's key; null is just over two thirds
