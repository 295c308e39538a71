# @package _global_
study:
  title: Secure aggregation protocols under attack
  layout: protocol
  workers: 2
  parts:
    variants:
      - scheme=secagg_single_mask,secagg_plus,secagg
      - &attacks attack=curious_server,collusion,late_client,split_view,fake_keys
    # A part of its own, since a sparse graph cannot be signed.
    variants, signed: [scheme=secagg, scheme.active=true, *attacks]
    thresholds:
      - scheme=secagg_single_mask,secagg_plus,secagg
      - &servers attack=collusion,late_client,split_view,fake_keys
      - &search measure=breaking_point
      - &colluders measure.resource=colluders
    thresholds, signed: [scheme=secagg, scheme.active=true, *servers, *search, *colluders]
    colluders:
      - scheme=secagg
      - scheme.active=false,true
      - attack=collusion,split_view
      - attack.colluders=range(0,20)
    dropouts:
      - scheme=ota_optimized,secagg_plus,secagg
      - attack=none
      - dropout.rate=0,0.05,0.1,0.2,0.3,0.4,0.5
      - trials=60
    clients:
      - scheme=secagg
      - scheme.active=false,true
      - attack=none
      - workload.overlap=true
      - workload.clients=20,50,100,200
    clients, sparse:
      - scheme=secagg_plus
      - attack=none
      - workload.overlap=true
      - workload.clients=20,50,100,200,500,1000
    dimension:
      - scheme=secagg_plus,secagg
      - attack=none
      - workload.model=linear,mlp,conv

    # The families side by side, on few clients, since replaying a protocol costs their square.
    # They treat all clients alike, so one trial settles a threshold.
    families:
      - &families scheme=secagg,secagg_lasting_keys,light_secagg,ckks,two_server_verified
      - attack=curious_server
      - &few workload.clients=8
      - &once trials=1
    families, others: [scheme=ckks, "attack=eavesdropper,curious_client", *few, *once]
    families, tolerance: [*families, attack=none, measure=tolerance, *few]
    families, colluders: [*families, attack=collusion, *search, *colluders, *few, *once]
    families, helper:
      [scheme=two_server_verified, attack=collusion, attack.helpers=helper, *search, *colluders, *few, *once]
    families, coding: [scheme=light_secagg, attack=collusion, "attack.colluders=4,5,6", *few, *once]
    families, counter:
      - scheme=secagg_lasting_keys
      - scheme.restart_every=1
      - scheme.check_counter=true,false
      - attack=eavesdropper
      - attack.rounds=2
      - *few
      - *once
