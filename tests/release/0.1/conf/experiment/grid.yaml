# @package _global_
# Used when the command line sets a scheme, attack or workload, or one of their options.
study:
  parts:
    grid:
      - scheme=plain,ota_gaussian,ota_optimized,ota_perturbed,secagg
      - attack=eavesdropper,eavesdropper_array,curious_server
