# Canary clients, for a lower bound on the epsilon of one round, or of several.
_target_: secagg_bench.attacks.audit.Audit
