"""The radio: channels, the air, compression matrices and inverse feasibility.

Equation numbers are those of "Inverse Feasibility in Over-the-Air Federated Learning". The symbols
are those of `linear`.

- The `harmonic` W* is rows of the real Fourier basis with shuffled, signed columns, applied by FFT.
  From d = 131,072 it is cut into blocks of 65,536, so time is linear in d and coherence stops
  falling.
- The dense W* alternates between shrinking the Gram matrix's large entries and restoring tightness.
- G_m is never built: a fresh one adds exactly N(0, σ²‖g‖²) to each symbol. `perturbation` has the
  kept one, and `conditioning` draws cond(L).
"""
