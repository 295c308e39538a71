# Over the air, with each client's own perturbation of the matrix.
defaults:
  - /options/radio@_here_
  - _self_

_target_: secagg_bench.aggregators.ota_perturbed.OtaPerturbed
sigma: 0.1  # of each entry of the perturbation; the matrix's entries have 1
perturbation: fresh  # drawn anew each round, or kept
