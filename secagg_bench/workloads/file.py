"""The public names of the workloads that come without their data."""

from secagg_bench.workloads.files.workload import ArrayWorkload, FileWorkload

__all__ = ["ArrayWorkload", "FileWorkload"]
