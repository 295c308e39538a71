_target_: secagg_bench.federation.poisoner.NoPoison
