# The server tells each client a different list of survivors.
defaults:
  - /options/recovery@_here_
  - _self_

_target_: secagg_bench.attacks.lying.SplitView
colluders: 0
