"""What public texts give away: markers, prompts, templates and other boilerplate."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from secagg_bench.base.arrays import Flags, Integers
from secagg_bench.workloads.text.tokens import PAD

RUN = 4  # tokens; a text's start and end count as tokens too
SHARE, FEWEST = 0.05, 3  # of the public texts, that hold a common run


class Commonplace:
    """Tokens that are no client's secret: those that are no words, and those in common runs."""

    def __init__(
        self, public: Integers, markers: Collection[int], unknown: Collection[int]
    ) -> None:
        self._no_words, self._unknown = [PAD, *markers, *unknown], list(unknown)
        counts = Counter(run for text in public for run in set(_runs(text)))
        least = max(FEWEST, SHARE * len(public))
        self._runs = {run for run, count in counts.items() if count >= least}
        self.tokens = {token for run in self._runs for token in run}.union(self._no_words)
        ranked = (token for token, _ in Counter(public.ravel().tolist()).most_common())
        self.commonest = [token for token in ranked if token not in self.tokens]  # of the others

    def words(self, texts: Integers) -> Flags:
        """(texts, length): where they hold a word that the tokenizer knows."""
        return ~np.isin(texts, self._no_words)

    def private(self, texts: Integers) -> Flags:
        """(texts, length): where they hold a word outside the common runs."""
        private = self.words(texts)
        for text, flags in zip(texts, private, strict=True):
            for last, run in enumerate(_runs(text)):
                if run in self._runs:
                    flags[max(0, last + 1 - RUN) : last + 1] = False
        return private

    def telling(self, texts: Integers) -> Flags:
        """(texts,): whether a copy shows the text, as it does not if its own words are unknown."""
        whole = self.words(texts).any(axis=1) & ~np.isin(texts, self._unknown).any(axis=1)
        return np.asarray(whole | self.private(texts).any(axis=1))


def _runs(text: Integers) -> list[tuple[int, ...]]:
    """The run that ends at each token, and those that reach past the end."""
    edge = [PAD] * (RUN - 1)
    tokens = [*edge, *text[text != PAD].tolist(), *edge]
    return [tuple(tokens[at : at + RUN]) for at in range(len(tokens) - len(edge))]
