"""Clients that train a language model or a text classifier."""

from secagg_bench.workloads.text.workload import TextWorkload

__all__ = ["TextWorkload"]
