# Every key is checked against the type and range of the class that takes it, before any cell runs.
defaults:
  - _self_
  - scheme: plain
  - attack: curious_server
  - poison: none
  - workload: mnist
  - measure: leakage
  - score: none
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

trials: 3  # per cell; a trial's data, channels and seeds are the same for every scheme
seed: 0
out: null  # the run's folder; null names one under runs/ after the command
device: cpu  # or cuda, for training and gradient matching
threads: 1  # per cell; results can differ in their last digits with another number

# The classes declare these options: secagg-bench list dropout federation
dropout: {}
federation: {}

# An experiment fills this in.
study:
  title: Aggregation schemes under attack
  layout: comparison  # the report: comparison, paper, poisoning, protocol, leakage, radio, tradeoff or trends
  control: plain  # the scheme that the others are compared with, and that is not itself judged
  show_records: null  # true also writes your own data's records, for your eyes only; false writes none
  workers: 1  # cells that run at once, up to the cores, unless hydra/launcher is given
  parts: {}  # each a list of overrides, swept on its own; the command line's come on top

hydra:
  output_subdir: null  # the manifest holds every cell's config
  sweep:
    subdir: .
  job:
    chdir: false
