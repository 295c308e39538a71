"""Flower's SecAgg+ as a scheme. Importing this, `settings`, `ring` or `scheme` imports no flwr."""

from secagg_bench.flower.recording import record

__all__ = ["record"]
