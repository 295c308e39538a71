# Over the air: the server feeds back false channel gains.
_target_: secagg_bench.attacks.radio.ChannelLie
