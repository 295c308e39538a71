# The server hands a client its own keys in place of the peers'.
_target_: secagg_bench.attacks.lying.FakeKeys
