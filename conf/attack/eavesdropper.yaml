# An outsider. On digital links it reads every byte.
_target_: secagg_bench.attacks.passive.Eavesdropper
