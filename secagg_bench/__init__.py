"""Compare federated-learning aggregation schemes under attack."""
