# The server tells each client a different list of survivors.
_target_: secagg_bench.attacks.lying.SplitView
