# Over the air, under noise in the null space of the server's channel.
_target_: secagg_bench.aggregators.ota.OtaZeroForced
