# The server calls a client dropped, then reads its upload.
defaults:
  - /options/recovery@_here_
  - _self_

_target_: secagg_bench.attacks.lying.LateClient
colluders: 0
