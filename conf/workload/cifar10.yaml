# CIFAR-10, downloaded once. The other options are those of mnist.
defaults:
  - mnist
  - _self_

dataset: cifar10
path: null  # its binary version, if you have a copy
