"""What public texts give away: markers, prompts, templates and other boilerplate."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from secagg_bench.base.arrays import Flags, Integers
from secagg_bench.workloads.text.tokens import PAD

RUN = 4  # tokens; a text's start and end count as tokens too
COMMON, CERTAIN, FEWEST = 0.05, 0.9, 3  # shares of the public texts that hold a run, and a count


class Commonplace:
    """Tokens that are no client's secret: those that are no words, and those in common runs."""

    def __init__(
        self, public: Integers, markers: Collection[int], unknown: Collection[int]
    ) -> None:
        self._no_words, self._unknown = [PAD, *markers, *unknown], list(unknown)
        counts = Counter(run for text in public for run in set(_runs(text)))
        self._common, self._certain = (
            {run for run, count in counts.items() if count >= max(FEWEST, share * len(public))}
            for share in (COMMON, CERTAIN)
        )
        self.tokens = {token for run in self._common for token in run}.union(self._no_words)
        ranked = (token for token, _ in Counter(public.ravel().tolist()).most_common())
        self.commonest = [token for token in ranked if token not in self.tokens]  # of the others

    def private(self, texts: Integers) -> Flags:
        """(texts, length): where they hold a word outside the common runs."""
        return self._outside(self._common, texts)

    def needed(self, texts: Integers) -> Flags:
        """(texts, length): what a copy must have right. A common run may be one of several."""
        return self._outside(self._certain, texts)

    def telling(self, texts: Integers) -> Flags:
        """(texts,): whether a copy shows the text, as it does not if its own words are unknown."""
        whole = self.needed(texts).any(axis=1) & ~np.isin(texts, self._unknown).any(axis=1)
        return np.asarray(whole | self.private(texts).any(axis=1))

    def _outside(self, runs: Collection[tuple[int, ...]], texts: Integers) -> Flags:
        words = ~np.isin(texts, self._no_words)
        for text, flags in zip(texts, words, strict=True):
            for last, run in enumerate(_runs(text)):
                if run in runs:
                    flags[max(0, last + 1 - RUN) : last + 1] = False
        return words


def _runs(text: Integers) -> list[tuple[int, ...]]:
    """The run that ends at each token, and those that reach past the end."""
    edge = [PAD] * (RUN - 1)
    tokens = [*edge, *text[text != PAD].tolist(), *edge]
    return [tuple(tokens[at : at + RUN]) for at in range(len(tokens) - len(edge))]
