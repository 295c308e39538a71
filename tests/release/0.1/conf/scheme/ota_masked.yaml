# Over the air, under pairwise noise that cancels at the server.
defaults:
  - /options/radio@_here_
  - _self_

_target_: secagg_bench.aggregators.ota_masked.OtaMasked
mask_ratio: 100.0  # the noise's power over the signal's
threshold: null  # shares that rebuild a dropout's key; null is just over two thirds
