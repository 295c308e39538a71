defaults:
  - private@_here_
  - _self_

tolerated_dropouts: 0  # the target still holds without their noise
tolerated_colluders: 0  # and without theirs
