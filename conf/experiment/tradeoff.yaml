# @package _global_
# Each scheme trains for 10 rounds while each attack watches. Schemes without noise take a twentieth
# of the clients in a round, and private ones as many as their noise calls for, at an epsilon of 4
# over a client's turns. Links are encrypted wherever they can be, except on the control.
hydra:
  sweeper:
    params:  # for every part
      workload.clients: 500
      workload.fewer_clients: true
      federation.encrypted_uplink: true
      federation.encrypted_downlink: true
      measure: training
      measure.rounds: 10
      measure.optimiser: sgd
      measure.momentum: 0.5
      measure.learning_rate: 0.4  # where tuning starts
      measure.tuning: 8
      measure.recover: false

study:
  title: Which scheme should I use?
  layout: tradeoff
  parts:
    reference: [scheme=plain, attack=none]
    plain:
      - scheme=plain
      - federation.encrypted_uplink=false
      - federation.encrypted_downlink=false
      - &small measure.participants=0.05
      - &attacks attack=eavesdropper,eavesdropper_array,curious_client,curious_server,collusion,disaggregation,imprint
      - &few attack.participants=5
      - &twice attack.rounds=2
    plain_encrypted: [scheme=plain, scheme.name=plain_encrypted, *small, *attacks, *few, *twice]
    secagg:
      - scheme=secagg
      - &shortcut scheme.shortcut=true
      - *small
      - &lies attack=eavesdropper,eavesdropper_array,curious_client,curious_server,collusion,late_client,split_view,fake_keys,disaggregation,imprint
      - *few
      - *twice
    secagg_signed:
      [scheme=secagg, scheme.name=secagg_signed, scheme.active=true, *shortcut, *small, *lies, *few, *twice]
    in the air:
      - scheme=ota_optimized,ota_masked
      - &snr scheme.snr_db=20
      - &analogue federation.encrypted_uplink=false
      - *small
      - *attacks
      - *few
      - *twice
    local_dp:
      - scheme=local_dp
      - &clipping measure.error_feedback=false
      - &tenth measure.participants=0.1
      - *attacks
      - *few
      - *twice
    central_dp:
      - &central scheme=central_dp
      - &correlated scheme.noise=correlated
      - &three scheme.rounds=3
      - &third measure.participants=0.3
      - *clipping
      - *attacks
      - *few
      - *twice
    secagg_dp, every byte:
      - &masked scheme=secagg_dp
      - &sparse scheme.sparse=true
      - &ten scheme.rounds=10
      - *clipping
      - &curious attack=curious_server
    secagg_dp:
      - *masked
      - *sparse
      - *shortcut
      - *ten
      - *clipping
      - attack=eavesdropper,eavesdropper_array,curious_client,late_client,split_view,fake_keys,disaggregation,imprint
      - *few
      - *twice
    secagg_dp, colluders: [*masked, *sparse, *ten, *clipping, attack=collusion, &once trials=1]
    ota_dp:
      - scheme=ota_dp
      - &dense scheme.keep=1  # under this much noise, sparse decoding loses more than it saves
      - &whole scheme.compression=1
      - &linear scheme.decoder=linear
      - *snr
      - *analogue
      - *ten
      - *clipping
      - *attacks
      - *few
      - *twice

    epsilon, a tenth:
      - *masked
      - *sparse
      - *shortcut
      - *tenth
      - *clipping
      - *curious
      - &epsilons scheme.epsilon=1,4,8,32
    epsilon, three tenths: [*masked, *sparse, *shortcut, *three, *third, *clipping, *curious, *epsilons]
    epsilon, everyone: [*masked, *sparse, *shortcut, *ten, *clipping, *curious, *epsilons]
    epsilon, correlated: [*central, *correlated, *tenth, *clipping, attack=curious_client, *epsilons]

    audit, shared noise:
      - *masked
      - *sparse
      - *shortcut
      - *ten
      - *clipping
      - &audit attack=audit
      - attack.rounds=10
      - *once
    audit, in the air:
      [scheme=ota_dp, *dense, *whole, *linear, *snr, *analogue, *ten, *clipping, *audit, attack.rounds=10, *once]
    audit, local: [scheme=local_dp, *tenth, *clipping, *audit, *once]
    audit, central:
      [*central, *correlated, *three, *third, *clipping, *audit, attack.view=client, attack.rounds=3, *once]
