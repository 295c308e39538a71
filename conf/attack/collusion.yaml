# The curious server, with the secrets of some clients.
_target_: secagg_bench.attacks.passive.Collusion
