_target_: robust.Lowest
