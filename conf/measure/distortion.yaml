# Her error and the server's on the mean of Gaussian updates, beside their closed forms.
_target_: secagg_bench.experiment.measures.distortion.Distortion
rms: 0.05  # of an entry, which is about that of the default workload
