defaults:
  - compressing@_here_
  - channel@channel
  - _self_

antennas: 1  # at the server
power_control: ideal  # ideal, none or truncated
power_budget: null  # the most that a client may spend per symbol
cutoff: 0.1  # truncation silences a client whose squared gain is lower
signalling: real  # or iq: two symbols per channel use
noise_std: 0.01  # at the receiver
snr_db: null  # one client's power over the noise; replaces noise_std
secret_pilot: false  # clients measure their gains on a pilot that no outsider can copy, and take no feedback
