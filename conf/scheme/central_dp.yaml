# Clipping at each client, and Gaussian noise from a trusted server.
defaults:
  - /options/private@_here_
  - /options/adaptive@_here_
  - _self_

_target_: secagg_bench.aggregators.central_dp.CentralDP
noise: independent  # or correlated across rounds (DP-FTRL), which also needs:
spacing: null  # the fewest rounds from a client's turn to its next; null is the schedule's, or 1
horizon: null  # the rounds of the whole run; null is the schedule's, or rounds × spacing
