# The server calls a client dropped, then reads its upload.
_target_: secagg_bench.attacks.lying.LateClient
