# @package _global_
# "Inverse Feasibility in Over-the-Air Federated Learning" at full size, and its closing conjecture.
study:
  workers: 2
  title: Inverse feasibility in over-the-air federated learning, reproduced
  layout: paper
  parts:
    # A draw takes seconds and differs little from the next, so these cells make one.
    conditioning by clients:
      - measure=conditioning
      - attack=none
      - trials=1
      - scheme=ota_perturbed
      - scheme.matrix=gaussian,harmonic
      - scheme.matrix_power=paper
      - workload.overlap=true
      - workload.clients=1,10,100,1000,10000
    conditioning by sigma:
      - measure=conditioning
      - attack=none
      - trials=1
      - scheme=ota_perturbed
      - scheme.matrix=gaussian,harmonic
      - scheme.matrix_power=paper
      - workload.overlap=true
      - workload.clients=1000
      - scheme.sigma=0.03,0.1,0.25,1.0

    # In a trial, every curve has the same gradients.
    figure 1 with A:
      - scheme=ota_gaussian,ota_perturbed
      - scheme.matrix=gaussian
      - attack=none
      - workload.epochs=100
      - workload.samples=1000
      - workload.overlap=true
      - workload.clients=1,10,100,1000,10000
      - scheme.keep=0.05
      - scheme.decoder=lasso,message_passing
    figure 1 with W*:
      - scheme=ota_optimized,ota_perturbed
      - scheme.matrix_power=equal,paper
      - attack=none
      - workload.epochs=100
      - workload.samples=1000
      - workload.overlap=true
      - workload.clients=1,10,100,1000,10000
      - scheme.keep=0.05
      - scheme.decoder=lasso,message_passing

    # The conjecture. Few clients who keep few entries, so that the server decodes their mean.
    spread:
      - scheme=ota_optimized
      - scheme.keep=0.02
      - scheme.snr_db=5,15
      - workload.clients=10
      - attack=eavesdropper
      - attack.antennas=8
      - attack.condition=1,10,100,1000
      - trials=5
    sigma:
      - scheme=ota_perturbed
      - attack=eavesdropper
      - attack.antennas=16
      - scheme.sigma=0.03,0.1,0.3,1.0,3.0
