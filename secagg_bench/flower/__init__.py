"""Flower's SecAgg+ as a scheme. Importing this, `settings`, `ring` or `scheme` imports no flwr."""
