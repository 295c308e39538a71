# Over the air, with the optimised matrix W*.
_target_: secagg_bench.aggregators.over_the_air.OverTheAir
