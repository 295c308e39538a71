_target_: differencing.Differencing
victim: 0  # the client's index
