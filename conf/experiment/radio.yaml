# @package _global_
# Over-the-air aggregation as wireless researchers judge it, on 20 clients of 4 images.
study:
  title: Over-the-air aggregation against radio adversaries
  layout: radio
  workers: 2
  parts:
    adversaries:
      - &all scheme=ota_uncompressed,ota_sign,ota_optimized,ota_zero_forced,ota_masked,ota_modulo
      - &fading scheme.channel.fading=rician
      - attack=eavesdropper,eavesdropper_array,pilot_spoofing,curious_server,channel_lie
    server with an array: [*all, *fading, attack=curious_server, scheme.antennas=16]

    secret pilot:
      - &paper scheme=ota_optimized
      - *fading
      - scheme.secret_pilot=false,true
      - attack=channel_lie,pilot_spoofing
    mixtures: [*paper, *fading, attack=channel_lie, attack.lie=mixtures, attack.rounds=24]
    spoofing power:
      - scheme=ota_modulo
      - *fading
      - scheme.secret_pilot=false,true
      - attack=pilot_spoofing
      - attack.power=1,100,1e4,1e6,1e8
      - &distortion measure=distortion
      - &five trials=5

    distortion:
      - scheme=ota_uncompressed,ota_sign,ota_zero_forced
      - *fading
      - scheme.snr_db=-20,-15,-10,-5,0,5,10,15,20,25,30
      - &outsider attack=eavesdropper
      - &arrays attack.antennas=1,8,16
      - *distortion
      - *five
    distortion under modulo:
      - scheme=ota_modulo
      - *fading
      - scheme.snr_db=15,20,25,30,35,40,50,60
      - *outsider
      - *arrays
      - *distortion
      - *five

    distance:
      - scheme=ota_uncompressed,ota_zero_forced
      - *fading
      - scheme.channel.path_loss_exponent=3
      - *outsider
      - attack.distance=1,4,16,64
      - attack.antennas=1,4,16

    # Few clients who keep few entries, so that the server decodes their mean.
    spread:
      - *paper
      - scheme.keep=0.02
      - scheme.snr_db=5,15
      - workload.clients=10
      - *outsider
      - attack.antennas=8
      - attack.condition=1,10,100,1000
      - *five
