# Clipping and shares of Skellam noise inside the secure sum.
_target_: secagg_bench.aggregators.private.SecAggDP
