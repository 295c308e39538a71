# @package _global_
# Where defences give way, on 20 clients of 4 images at an SNR of 20 dB.
study:
  title: Where defences give way
  parts:
    antennas:
      - &air scheme=ota_optimized,ota_perturbed,ota_masked
      - &snr scheme.snr_db=20
      - &outsider attack=eavesdropper
      - &search measure=breaking_point
    colluders:
      - scheme=secagg_single_mask,secagg_plus,secagg
      - &servers attack=collusion,split_view,fake_keys
      - *search
      - &colluders measure.resource=colluders
    colluders, signed:
      [scheme=secagg, scheme.name=secagg_signed, scheme.active=true, *servers, *search, *colluders]
    rounds: [*air, *snr, "attack=eavesdropper,disaggregation", *search, measure.resource=rounds]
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
      - attack=none
      - workload.clients=10
      - workload.samples=200
