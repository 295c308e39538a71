_target_: cosine.Cosine
