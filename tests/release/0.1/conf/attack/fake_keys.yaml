# The server hands a client its own keys in place of the peers'.
defaults:
  - /options/recovery@_here_
  - _self_

_target_: secagg_bench.attacks.lying.FakeKeys
colluders: 0
