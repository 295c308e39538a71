# Every key is checked against the type and range of the class that takes it, before any cell runs.
defaults:
  - _self_
  - scheme: plain
  - attack: curious_server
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

dropout:
  rate: 0.0  # the probability that a client falls silent in a round
  stage: masked_input  # from advertise_keys, share_keys, masked_input or unmasking on

federation:
  learning_rate: 0.0  # of the server's step between an attack's rounds; 0 repeats the same updates
  group_size: 1  # clients take part in fixed groups of this size, against disaggregation
  inspect_model: false  # clients refuse a model with other layers than agreed: stops imprint, not trap_weights
  enforce_turns: false  # clients refuse turns beyond a private scheme's rounds; always so in training
  encrypted_uplink: false  # outsiders read nothing of digital links; analogue sums cannot have it
  encrypted_downlink: false  # outsiders do not hear the models that training broadcasts
  snr_db: 20.0  # of digital links, to turn bits into channel uses

# An experiment fills this in.
study:
  title: Aggregation schemes under attack
  layout: comparison  # the report: comparison, paper, protocol, leakage, radio, tradeoff or trends
  control: plain  # the scheme that the others are compared with, and that is not itself judged
  show_records: true  # false leaves private records out of everything in out
  workers: 1  # cells that run at once, up to the cores, unless hydra/launcher is given
  parts: {}  # each a list of overrides, swept on its own; the command line's come on top

hydra:
  output_subdir: null  # the manifest holds every cell's config
  sweep:
    subdir: .
  job:
    chdir: false
