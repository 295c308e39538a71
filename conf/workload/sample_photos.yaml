# Crops of two packaged photographs. Needs no network. The other options are those of mnist.
defaults:
  - mnist
  - _self_

dataset: sample_photos
