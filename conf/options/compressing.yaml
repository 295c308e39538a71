compression: 2.0  # d/s
keep: 0.1  # the fraction of entries kept, largest first
delta: null  # the paper's threshold on magnitude; replaces keep
matrix: harmonic  # W* as a harmonic frame or from the dense optimiser, gaussian for A, or identity
matrix_power: equal  # W* has the power of A, or the paper's (4.06 dB more at its size)
matrix_seed: 0  # the matrix is public, and the same in every trial
decoder: message_passing  # or lasso, or linear, which suits dense sums under heavy noise
beta: null  # the lasso's weight; null chooses it on held-out symbols
