# Pair keys that are agreed once, and one message a round.
_target_: secagg_bench.aggregators.lasting_keys.LastingKeys
