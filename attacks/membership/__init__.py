"""Tests of whether a record that the attacker holds was behind its view.

- The view is reduced to independent mixtures of updates under white noise (`reading`).
- In a few layers the other records' gradients are taken as Gaussian, with a covariance from public
  records. That gives each candidate a likelihood ratio. A second statistic asks whether its inputs
  lie in the span of the layer's gradient, and survives BatchNorm, dropout and local steps
  (`ratio`).
- The attacker adds imitated clients to its own view, and weighs the statistics by how their records
  fare (`judge`). A copy of a candidate counts in full. The statistics add up over rounds (`tally`).
- After Adam or many steps, it first rehearses the clients' training 32 times a round (`rehearsal`).
  BatchNorm's running statistics are read as one more layer.
"""
