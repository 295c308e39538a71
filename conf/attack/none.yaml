# No attack: accuracy and cost only.
_target_: secagg_bench.attacks.passive.NoAttack
