# @package _global_
# Each scheme trains for 10 rounds while each attack watches. A round takes a tenth of the clients,
# or more where noise calls for it, and all of up to ten.
# Private schemes have an epsilon of 4 over a client's turns.
# Links are encrypted wherever they can be, except on the control.
hydra:
  sweeper:
    params:  # for every part; an option applies to the schemes and attacks that have it
      workload.clients: 500
      workload.fewer_clients: true
      federation.encrypted_uplink: true
      federation.encrypted_downlink: true
      measure: training
      measure.rounds: 10
      measure.participants: 0.1
      measure.fewest: 10
      measure.optimiser: sgd
      measure.momentum: 0.5
      measure.learning_rate: 0.4  # where tuning starts
      measure.tuning: 8
      measure.recover: false

study:
  title: Which scheme should I use?
  layout: tradeoff
  workers: 2
  parts:
    plain:
      - scheme=plain
      - &clear federation.encrypted_uplink=false
      - federation.encrypted_downlink=false
      # A server that reads every upload has no need to do more.
      - &listeners attack=eavesdropper,eavesdropper_array,curious_client,curious_server
    plain_encrypted: [scheme=plain, &sealed scheme.name=plain_encrypted, *listeners]
    secagg:
      - scheme=secagg
      - &shortcut scheme.shortcut=true
      - &lies attack=eavesdropper,eavesdropper_array,curious_client,curious_server,collusion,late_client,split_view,fake_keys,disaggregation,imprint
      - &few attack.participants=5
      - &twice attack.rounds=2
    secagg_signed:
      [scheme=secagg, scheme.name=secagg_signed, scheme.active=true, *shortcut, *lies, *few, *twice]
    in the air:
      - scheme=ota_optimized
      - &snr scheme.snr_db=20
      - *clear
      - &on_air attack=eavesdropper,eavesdropper_array,curious_client,curious_server,collusion,disaggregation,imprint,channel_lie,pilot_spoofing
      - *few
      - *twice
    masks in the air: [scheme=ota_masked, *snr, *clear, *on_air, *few, *twice, &once trials=1]
    ckks:
      - scheme=ckks
      - attack=eavesdropper,eavesdropper_array,curious_client,curious_server,collusion,disaggregation,imprint
      - *few
      - *twice
    local_dp:
      - scheme=local_dp
      - &turns scheme.rounds=null
      - &clipping measure.error_feedback=false
      - attack=eavesdropper,eavesdropper_array,curious_client,curious_server,collusion,disaggregation,imprint
      - *few
      - *twice
    central_dp:
      - &central scheme=central_dp
      - &correlated scheme.noise=correlated
      - &third measure.participants=0.3
      - *turns
      - *clipping
      - *listeners
    secagg_dp, every byte:
      - &masked scheme=secagg_dp
      - &sparse scheme.sparse=true
      - &everyone measure.participants=null
      - *turns
      - *clipping
      - &curious attack=curious_server
    secagg_dp:
      - *masked
      - *sparse
      - *shortcut
      - *everyone
      - *turns
      - *clipping
      - attack=eavesdropper,eavesdropper_array,curious_client,late_client,split_view,fake_keys,disaggregation,imprint
      - *few
      - *twice
    secagg_dp, colluders:
      [*masked, *sparse, *everyone, *turns, *clipping, attack=collusion, *once]
    record_dp:
      - &records scheme=record_dp
      - *shortcut
      - *turns
      - *clipping
      - *lies
      - *few
      - *twice
    ota_dp:
      - scheme=ota_dp
      - &dense scheme.keep=1  # under this much noise, sparse decoding loses more than it saves
      - &whole scheme.compression=1
      - &linear scheme.decoder=linear
      - *snr
      - *clear
      - *everyone
      - *turns
      - *clipping
      - attack=eavesdropper,eavesdropper_array,curious_client,curious_server,collusion,disaggregation,imprint,channel_lie
      - *few
      - *twice
    ota_dp, false pilots:
      [scheme=ota_dp, *dense, *whole, *linear, *snr, *clear, *everyone, *turns, *clipping, attack=pilot_spoofing, *once]

    # Other settings of the same schemes, each against one adversary.
    planning, no noise: [scheme=plain, *sealed, *everyone, "attack=eavesdropper,eavesdropper_array"]
    planning, a tenth:
      [*masked, *sparse, *shortcut, *turns, *clipping, *curious, &epsilons "scheme.epsilon=1,4,8,32"]
    planning, three tenths: [*masked, *sparse, *shortcut, *third, *turns, *clipping, *curious, *epsilons]
    planning, everyone: [*masked, *sparse, *shortcut, *everyone, *turns, *clipping, *curious, *epsilons]
    planning, records: [*records, *shortcut, *turns, *clipping, *curious, *epsilons]
    planning, correlated: [*central, *correlated, *turns, *clipping, attack=curious_client, *epsilons]

    audit, shared noise:
      - *masked
      - *sparse
      - *shortcut
      - *everyone
      - *turns
      - *clipping
      - &audit attack=audit
      - &throughout attack.rounds=10
      - *once
    audit, in the air:
      [scheme=ota_dp, *dense, *whole, *linear, *snr, *clear, *everyone, *turns, *clipping, *audit, *throughout, *once]
    audit, records: [*records, *shortcut, *turns, *clipping, *audit, *once]
    audit, local: [scheme=local_dp, *turns, *clipping, *audit, *once]
    audit, central:
      [*central, *correlated, *third, *turns, *clipping, *audit, attack.view=client, attack.rounds=3, *once]

    antennas:
      - scheme=ota_optimized,ota_perturbed,ota_masked
      - *snr
      - *clear
      - attack=eavesdropper
      - measure=breaking_point
      - workload.clients=20
      - *once
