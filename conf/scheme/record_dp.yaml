# DP-SGD at each client, under the secure sum: privacy for single records.
_target_: secagg_bench.aggregators.record_dp.RecordDP
