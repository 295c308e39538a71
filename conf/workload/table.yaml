# Your own table: CSV, .xlsx or .parquet.
_target_: secagg_bench.workloads.tables.TableWorkload
