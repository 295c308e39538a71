# Masks that are shared by coding, so that dropouts cost nothing.
_target_: secagg_bench.aggregators.light_secagg.LightSecAgg
