"""Over-the-air computation: compression, channels, decoders and inverse feasibility.

Equation numbers are those of "Inverse Feasibility in Over-the-Air Federated Learning". There are M
clients, d parameters, s symbols a client, K received rows and B subcarriers.
"""
