"""Workloads of images."""

from secagg_bench.workloads.images.workload import ImageWorkload

__all__ = ["ImageWorkload"]
