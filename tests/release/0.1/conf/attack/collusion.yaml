# The curious server, with the secrets of some clients.
defaults:
  - /options/recovery@_here_
  - _self_

_target_: secagg_bench.attacks.passive.Collusion
colluders: null  # null is half of the clients
