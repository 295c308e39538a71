# @package _global_
# Every scheme meets the same round: 20 clients of 4 images, at an SNR of 20 dB. The private schemes
# spread their epsilon over the 50 rounds of training, and add that much noise in every part.
# Signed secagg has parts of its own, since a sparse graph cannot be signed.
study:
  title: Which scheme should I use?
  layout: tradeoff
  parts:
    training:
      - &all scheme=plain,ota_gaussian,ota_optimized,ota_perturbed,ota_masked,secagg_single_mask,secagg_plus,secagg_compressed,secagg,local_dp,secagg_dp,ota_dp
      - &snr scheme.snr_db=20
      - &budget scheme.rounds=50
      - &epsilons scheme.epsilon=4,100
      - &alone attack=none
      - &train measure=training
      - &pool workload.clients=500
      - &sampled measure.participants=20
    training, signed: [&secagg scheme=secagg, &signed scheme.active=true, *alone, *train, *pool, *sampled]

    attacks:
      - *all
      - *snr
      - *budget
      - *epsilons
      - &attacks attack=eavesdropper,eavesdropper_array,curious_server,collusion,late_client,split_view,fake_keys,imprint,disaggregation
    attacks, signed: [*secagg, *signed, *attacks]

    antennas:
      - *all
      - *snr
      - *budget
      - *epsilons
      - &outsider attack=eavesdropper
      - &search measure=breaking_point
    antennas, signed: [*secagg, *signed, *outsider, *search]
    colluders:
      - *all
      - *snr
      - *budget
      - *epsilons
      - &servers attack=collusion,split_view,fake_keys
      - *search
      - &colluders measure.resource=colluders
    colluders, signed: [*secagg, *signed, *servers, *search, *colluders]
    rounds:
      - *all
      - *snr
      - *budget
      - *epsilons
      - &patient attack=eavesdropper,disaggregation
      - *search
      - &rounds measure.resource=rounds
    rounds, signed: [*secagg, *signed, *patient, *search, *rounds]

    patience:
      - scheme=ota_optimized,ota_perturbed,ota_masked,ota_dp
      - *snr
      - *budget
      - scheme.epsilon=100
      - *outsider
      - attack.rounds=1,2,4,8,16,32
      - federation.learning_rate=0.02
    masks and antennas:
      - scheme=ota_masked
      - *snr
      - scheme.mask_ratio=1,10,100
      - *outsider
      - attack.antennas=1,4,10,16,32
    masks and channel error:
      - scheme=ota_optimized,ota_masked
      - scheme.snr_db=60  # so that the channel's error shows above the noise
      - scheme.keep=0.05
      - scheme.channel.fading=rician
      - scheme.channel.estimate_error=0.001,0.003,0.01,0.03,0.1
      - *alone
      - workload.clients=10
      - workload.samples=200

    feedback:
      - scheme=ota_optimized
      - *snr
      - *alone
      - *train
      - measure.error_feedback=true,false
      - &rich workload.samples=100
    feedback, control: [scheme=plain, *alone, *train, *rich]
    dropouts:
      - scheme=plain,ota_optimized,secagg
      - *snr
      - *alone
      - *train
      - *pool
      - *sampled
      - dropout.rate=0.3
    cohort:
      - scheme=ota_dp
      - *snr
      - *budget
      - *alone
      - *train
      - *pool
      - measure.participants=20,100,500
