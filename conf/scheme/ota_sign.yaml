# Over the air, with signs and a majority vote.
_target_: secagg_bench.aggregators.ota.OtaSign
