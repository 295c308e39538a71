# Over the air: an outsider sends the server's pilot, so that clients aim their sum at her.
_target_: secagg_bench.attacks.radio.PilotSpoofing
power: 10000.0  # of her pilot, over the server's; 0 is the eavesdropper
