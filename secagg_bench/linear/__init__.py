"""The linear model of a view, values = (H ⊗ X)·g + noise, and the estimators that solve it.

There are M clients, d parameters, s symbols a client, K received rows and B subcarriers.
"""
