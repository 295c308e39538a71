# The least adversary who exposes a client.
_target_: secagg_bench.experiment.measures.breaking_point.BreakingPoint
resource: antennas  # the attack's option to search: antennas, colluders or rounds
limit: 32
