# A client, or anyone else who is sent the models. It hears no uplink.
_target_: secagg_bench.attacks.passive.CuriousClient
