# The server sends dead models to all but one client. Needs a model with ReLUs.
_target_: secagg_bench.attacks.learning.ModelInconsistency
