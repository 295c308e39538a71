# Your own images in a NumPy archive. The other options are those of mnist.
defaults:
  - mnist
  - _self_

dataset: npz
path: null  # a .npz file with images and labels
