# Your own photos, in one sub-folder per class. The other options are those of mnist.
defaults:
  - mnist
  - _self_

dataset: folder
path: null  # the folder
