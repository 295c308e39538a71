# Canary clients, for a lower bound on the epsilon of one round, or of several.
_target_: secagg_bench.attacks.audit.Audit
canaries: 3000
delta: 1.0e-5
confidence: 0.95
view: server  # or eavesdropper, or client
antennas: 16  # of the eavesdropper
colluders: 0  # of the server
oracle_noise: false  # true tells her the noise levels that follow the clients' data
rounds: 1  # in which each canary takes part; scheme.rounds audits the whole guarantee
