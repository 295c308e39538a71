# All 70,000 MNIST images, downloaded once. The options are those of mnist.
defaults:
  - mnist
  - _self_

dataset: mnist_full
