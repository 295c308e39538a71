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
snr_db: null  # one client's power over her noise, at unit gain; replaces noise_std
distance: 1.0  # from the clients, over the server's; needs a path_loss_exponent, hers or the scheme's
condition: null  # imposes this condition number on her gains, at the same rank and power
rounds: 1  # that she keeps; her fading is new in each
