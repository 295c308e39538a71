# Over the air, under uniform masks that wrap around.
_target_: secagg_bench.aggregators.ota.OtaModulo
