# No attack: accuracy and cost only.
_target_: secagg_bench.attacks.passive.NoAttack
oracle_noise: false  # true tells her the noise levels that follow the clients' data
