_target_: jammed.Jammed
jamming: 0.1  # the noise's power over the signal's
