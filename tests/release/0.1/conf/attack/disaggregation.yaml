# The server solves for single clients from sums over changing participants.
defaults:
  - /options/recovery@_here_
  - _self_

_target_: secagg_bench.attacks.learning.Disaggregation
rounds: 40
participants: null  # in each round; null is 40% of the clients
