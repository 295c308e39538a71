# An outsider. On digital links she reads every byte.
_target_: secagg_bench.attacks.passive.Eavesdropper
