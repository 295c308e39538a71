# The least adversary who exposes a client.
_target_: secagg_bench.experiment.measures.breaking_point.BreakingPoint
resource: antennas  # the attack's option to search: antennas, colluders or rounds
limit: 32
goal: update  # of some client; or images, for half of them tied to their clients
