# One cell per core, each with `threads` threads. Needs the joblib extra.
defaults:
  - joblib
  - _self_

n_jobs: -1
batch_size: 1  # cells differ widely in cost
