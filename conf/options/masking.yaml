threshold: null  # shares that rebuild a secret; null is just over two thirds
bits: 22  # per entry, before room for the sum
clip: 8.0  # the range of an entry; auto, the default for real models, finds one for each tensor
clip_margin: 8.0  # with auto, a range is this many times the largest public entry
saturate: false  # cut entries to the range and count them, in place of an error
active: false  # signatures and the consistency round, against a lying server
key_agreement: x25519  # or finite_field
bind_model: false  # masks cancel only between clients that were sent the same model
shortcut: false  # rounds with no dropout, colluder or lie skip the cryptography: same sum, same bytes
