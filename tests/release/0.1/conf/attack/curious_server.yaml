# The server follows the protocol and keeps all that it sees.
defaults:
  - /options/recovery@_here_
  - _self_

_target_: secagg_bench.attacks.base.Attack
