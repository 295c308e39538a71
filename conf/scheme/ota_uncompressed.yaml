# Over the air, with every entry as one symbol.
_target_: secagg_bench.aggregators.ota.OtaUncompressed
