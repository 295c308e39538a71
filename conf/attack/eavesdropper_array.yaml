# The eavesdropper, with an array of antennas.
_target_: secagg_bench.attacks.passive.EavesdropperArray
