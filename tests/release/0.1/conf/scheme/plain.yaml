# Clear uploads: the unprotected control.
_target_: secagg_bench.aggregators.plain.Plain
