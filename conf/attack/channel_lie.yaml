# Over the air: the server feeds back false channel gains.
_target_: secagg_bench.attacks.radio.ChannelLie
lie: whisper  # all but one client send too weakly; or mixtures: random signs, new in each round
whisper_db: 60.0  # by how much
rounds: 1  # in which she lies; mixtures needs about one for each client
