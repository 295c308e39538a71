# The attacker's error and the server's on the mean of Gaussian updates, beside their closed forms.
_target_: secagg_bench.experiment.measures.distortion.Distortion
