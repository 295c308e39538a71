"""Digital uploads that anyone can read."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from secagg_bench.aggregators.base import Round
from secagg_bench.aggregators.carriers.base import Carrier, Delivery
from secagg_bench.aggregators.steps.base import Uploads
from secagg_bench.base.arrays import rows_of
from secagg_bench.transcripts.clear import ClearUploads


class Clear(Carrier):
    """The server gets every vector, and averages any groups itself."""

    sums: ClassVar[bool] = False

    def carry(self, uploads: Uploads, groups: Sequence[list[int]], round: Round) -> Delivery:
        senders, noise = round.senders(), float(np.max(uploads.noise))  # poisoners add none
        vectors = rows_of(uploads.vectors, senders)
        matrix = None if uploads.decoder is None else uploads.matrix
        transcript = ClearUploads(tuple(senders), vectors, matrix, noise)
        weights = round.weights[senders]
        if len(groups) == len(round.updates) and matrix is None and weights.all():
            return Delivery(vectors, weights, transcript)
        counting = {row for row in senders if round.weights[row]}
        arrived = [rows for group in groups if (rows := sorted(counting.intersection(group)))]
        means = [
            uploads.decoded(round.mean_of(uploads.vectors[rows], rows), noise / len(rows), round)
            for rows in arrived
        ]
        weights = np.array([round.weights[rows].sum() for rows in arrived])
        return Delivery(np.array(means), weights, transcript)
