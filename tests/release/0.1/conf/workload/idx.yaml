# Your own images in IDX files. The other options are those of mnist.
defaults:
  - mnist
  - _self_

dataset: idx
path: null  # a folder of IDX files, gzipped or not
