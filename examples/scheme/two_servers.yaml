_target_: two_servers.TwoServers
step: 1.0e-9  # of the fixed-point encoding
