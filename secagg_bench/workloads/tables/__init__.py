"""Workloads of table rows."""

from secagg_bench.workloads.tables.workload import TableWorkload

__all__ = ["TableWorkload"]
