# The server follows the protocol and keeps all that it sees.
_target_: secagg_bench.attacks.passive.CuriousServer
