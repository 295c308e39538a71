# @package _global_
# Each design meets the tuned poisoners in growing numbers. With a tenth of the clients poisoning it
# also meets the fixed ones, and a curious server watches, in one trial each. In the air a poisoner
# has ten times the honest clients' power.
hydra:
  sweeper:
    params:  # for every part; an option applies to the schemes that have it
      workload.clients: 30
      workload.samples: 50
      measure: training
      measure.rounds: 15
      measure.optimiser: sgd
      measure.momentum: 0.5
      measure.learning_rate: 0.5
      measure.recover: false
      attack: none

study:
  title: Poisoning against leakage
  layout: poisoning
  workers: 2
  parts:
    clear:
      - &plain scheme=plain
      - &rules scheme.rule=norm_bound,median,trimmed_mean,krum,geometric_median,centred_clipping
      - &three scheme.tolerated_poisoners=3
      - &tuned poison=tuned,backdoor
      - &counts poison.clients=1,3,5,8
    mixed:
      - &masked scheme=secagg
      - &shortcut scheme.shortcut=true
      - &trimmed scheme.rule=trimmed_mean
      - &mixing scheme.mixing=nearest
      - &small scheme.sum_size=3
      - *three
      - *tuned
      - *counts
    groups:
      - &sums scheme=secagg,ota_uncompressed
      - *shortcut
      - &snr scheme.snr_db=20
      - &loud poison.power=10
      - &median scheme.rule=median
      - &sizes scheme.sum_size=2,3,6,10
      - *tuned
      - *counts
    one sum: [*sums, *shortcut, *snr, *loud, *tuned, *counts]

    clear, fixed:
      - *plain
      - *rules
      - *three
      - &fixed poison=sign_flip,label_flip,inner_product,little,mimic
      - &tenth poison.clients=3
      - &once trials=1
    mixed, fixed: [*masked, *shortcut, *trimmed, *mixing, *small, *three, *fixed, *tenth, *once]
    groups, fixed: [*sums, *shortcut, *snr, *loud, *median, *sizes, *fixed, *tenth, *once]
    one sum, fixed: [*sums, *shortcut, *snr, *loud, *fixed, *tenth, *once]

    # Under a backdoor the model still trains, so the updates are those of a real run.
    clear, watched:
      [*plain, *rules, *three, &backdoor poison=backdoor, *tenth, &curious attack=curious_server, *once]
    mixed, watched: [*masked, *trimmed, *mixing, *small, *three, *backdoor, *tenth, *curious, *once]
    groups, watched: [*sums, *snr, *loud, *median, *sizes, *backdoor, *tenth, *curious, *once]
    one sum, watched: [*sums, *snr, *loud, *backdoor, *tenth, *curious, *once]

    # Its proofs cost a second in each round, so it meets only the tuned poisoners.
    verified: [&verified scheme=two_server_verified, poison=tuned, *tenth, *once]
    verified, watched: [*verified, *backdoor, *tenth, *curious, *once]

    power: [scheme=ota_uncompressed, *snr, "poison=boost,jammer", *tenth, "poison.power=1,3,10,100,10000"]
