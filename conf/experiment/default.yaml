# @package _global_
study:
  workers: 2
  parts:
    attacks:
      - scheme=plain,ota_gaussian,ota_optimized,ota_perturbed,secagg
      - attack=eavesdropper,eavesdropper_array,curious_server,collusion,imprint,disaggregation
    # A server that keeps the agreed layers gets past clients who inspect them.
    inspected:
      - scheme=secagg
      - attack=imprint,trap_weights
      - workload.model=mlp
      - federation.inspect_model=true
    # Only noise proves a limit on what any attack can do.
    noise:
      - scheme=local_dp,secagg_dp
      - attack=curious_server
    audit:
      - scheme=local_dp
      - attack=audit
      - attack.canaries=1000
    # With many images each, clients keep much the same entries, as the paper assumes.
    sparse mean:
      - scheme=plain,ota_gaussian,ota_optimized,ota_perturbed,secagg
      - attack=none
      - workload.clients=10
      - workload.samples=200
      - scheme.keep=0.05
    # One sum hides the poisoners too. A robust rule needs several, and those leak more.
    poisoned sum:
      - &masked scheme=secagg
      - &shortcut scheme.shortcut=true
      - &alone attack=none
      - &poisoners poison=tuned,backdoor
      - &training measure=training
      - &rounds measure.rounds=20
      - &records workload.samples=50
    poisoned groups:
      [*masked, *shortcut, scheme.rule=median, scheme.sum_size=4, *alone, *poisoners, *training, *rounds, *records]
