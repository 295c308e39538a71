fading: none  # none, positive (the paper's), rayleigh or rician
rician_k: 4.0  # power on the line of sight over scattered power
subcarriers: 1  # that fade independently
path_loss_exponent: 0.0  # clients are spread over a cell
estimate_error: 0.0  # of the channel estimate, relative to the gain
phase_error: 0.0  # drift since the pilot, in radians
