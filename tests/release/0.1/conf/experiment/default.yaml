# @package _global_
study:
  parts:
    attacks:
      - scheme=plain,ota_gaussian,ota_optimized,ota_perturbed,secagg
      - attack=eavesdropper,eavesdropper_array,curious_server,collusion,imprint,disaggregation
    # With many images each, clients keep much the same entries, as the paper assumes.
    sparse mean:
      - scheme=plain,ota_gaussian,ota_optimized,ota_perturbed,secagg
      - attack=none
      - workload.clients=10
      - workload.samples=200
      - scheme.keep=0.05
