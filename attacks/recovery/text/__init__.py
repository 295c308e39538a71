"""Words and sentences from the gradients of a transformer.

A linear layer's gradient lies in the span of its inputs, and a sum of clients is one large batch
(Petrov et al., DAGER, NeurIPS 2024). `bag` finds words by their distance from that span, or by the
norms of the embedding's rows. `sentences` extends prefixes by each word, keeps those nearest to the
span, and drops tokens that the gradient can do without. Near the model's width that takes minutes.

Scores count only what is private: no special or unknown token, and no run of four that 5% of the
public texts hold. A copy must have every other known word right, and those in runs that under 90%
hold.
"""
