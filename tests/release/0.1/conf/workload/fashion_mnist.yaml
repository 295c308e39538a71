# The 70,000 Fashion-MNIST images, downloaded once. The options are those of mnist.
defaults:
  - mnist
  - _self_

dataset: fashion_mnist
