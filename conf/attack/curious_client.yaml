# A client, or anyone else who is sent the models. She hears no uplink.
defaults:
  - /options/recovery@_here_
  - _self_

_target_: secagg_bench.attacks.passive.CuriousClient
