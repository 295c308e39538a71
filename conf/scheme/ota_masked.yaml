# Over the air, under pairwise noise that cancels at the server.
_target_: secagg_bench.aggregators.ota.OtaMasked
