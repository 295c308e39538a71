# @package _global_
# "Inverse Feasibility in Over-the-Air Federated Learning" at full size, and its closing conjecture.
study:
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

    # One round a point, on the same gradients for every curve. trials=3 adds intervals.
    figure 1 with A:
      - scheme=ota_gaussian,ota_perturbed
      - scheme.matrix=gaussian
      - attack=none
      - trials=1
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
      - trials=1
      - workload.epochs=100
      - workload.samples=1000
      - workload.overlap=true
      - workload.clients=1,10,100,1000,10000
      - scheme.keep=0.05
      - scheme.decoder=lasso,message_passing

    # On the default workload. With 10 antennas her 20 equations make H square, and ill-conditioned.
    antennas:
      - scheme=ota_gaussian,ota_optimized,ota_perturbed
      - attack=eavesdropper
      - attack.antennas=1,4,8,10,16
    sigma:
      - scheme=ota_perturbed
      - attack=eavesdropper
      - attack.antennas=16
      - scheme.sigma=0.03,0.1,0.3,1.0,3.0
    # Conditioning amplifies the receiver's noise, of which the paper's setting has very little.
    noise:
      - scheme=ota_gaussian,ota_optimized
      - attack=eavesdropper
      - attack.antennas=10,16
      - attack.noise_std=1.0
