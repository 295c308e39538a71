_target_: quantised.Quantised
bits: 4  # per entry
