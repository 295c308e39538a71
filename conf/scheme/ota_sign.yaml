# Over the air, with signs and a majority vote.
defaults:
  - ota_uncompressed
  - _self_

_target_: secagg_bench.aggregators.ota_sign.OtaSign
step: 0.05  # the size of a sign, as sent and in the vote
