# The server solves for single clients from sums over changing participants.
_target_: secagg_bench.attacks.learning.Disaggregation
