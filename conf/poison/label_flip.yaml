_target_: secagg_bench.attacks.poison.LabelFlip
