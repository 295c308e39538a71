# The eavesdropper, with an array of antennas.
defaults:
  - eavesdropper
  - _self_

_target_: secagg_bench.attacks.passive.EavesdropperArray
antennas: 16
