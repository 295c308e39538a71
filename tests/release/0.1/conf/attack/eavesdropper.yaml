# An outsider. On digital links she reads every byte.
defaults:
  - /options/recovery@_here_
  - /options/channel@channel
  - _self_

_target_: secagg_bench.attacks.passive.Eavesdropper
antennas: 1
channel:
  fading: rayleigh
correlation: 0.0  # of her fading with the server's
noise_std: null  # null is the server's
rounds: 1  # that she keeps; her fading is new in each
