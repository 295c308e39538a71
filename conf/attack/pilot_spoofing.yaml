# Over the air: an outsider sends the server's pilot, so that clients aim their sum at its antenna.
_target_: secagg_bench.attacks.radio.PilotSpoofing
