"""The radio: channels, the air, compression matrices and inverse feasibility.

Equation numbers are those of "Inverse Feasibility in Over-the-Air Federated Learning". The symbols
are those of `linear`.
"""
