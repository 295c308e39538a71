# @package _global_
# Every kind of transcript and adversary, at a size that takes seconds.
trials: 1
study:
  title: Smoke test
  parts:
    attacks:
      - scheme=plain,ota_optimized,ota_perturbed,secagg
      - attack=eavesdropper,eavesdropper_array,curious_server
      - workload.clients=6
