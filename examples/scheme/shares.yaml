_target_: shares.Shares
