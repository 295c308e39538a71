"""The linear model of a view, values = (H ⊗ X)·g + noise, and the estimators that solve it.

There are M clients, d parameters, s symbols a client, K received rows and B subcarriers.

- The attacker combines rows by MMSE, decodes each client by `message_passing`, and splits those
  that stay mixed by the `joint` decoder. That costs d·rank³ a step, and is skipped above a rank of
  about 65 at d = 7,850, or 25 at d = 126,698. Decoders get the noise that the receiver knows or has
  fitted.
- The `lasso` uses Douglas–Rachford splitting to a duality gap of 0.1%, or scikit-learn on a dense
  matrix with a large β. β falls by thirds until held-out symbols are predicted no better.
- A `pool` stacks the rounds under each matrix. Hooks get the most telling matrix's `Observation`,
  with the rest in its `others`. If updates change, a round's departure from the client's mean
  update is noise, with a fitted variance of at least 2% of the update's power.
"""
