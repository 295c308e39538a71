# The server sends dead models to all but one client. Needs a model with ReLUs.
defaults:
  - /options/recovery@_here_
  - _self_

_target_: secagg_bench.attacks.learning.ModelInconsistency
