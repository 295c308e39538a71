"""A score. Its config is score/cosine.yaml."""

import numpy as np

import secagg_bench as sb


class Cosine(sb.Score):
    """How well the attacker's estimates point the way of the updates, whatever their length."""

    columns = (
        sb.Column(
            "client_cosine",
            "Cosine with a client",
            "between the attacker's estimate and the raw update, as a mean over its targets",
            unit="signed",
            controls=("ideal",),  # adds client_cosine_ideal
            heading="cosine",  # shows it in the terminal, and plots it in sweeps
        ),
    )

    def compute(self, claims, facts):
        if claims.clients is None:  # an audit estimates no updates
            return {}
        truth = np.stack([facts.updates[client] for client in facts.targets])
        lengths = np.linalg.norm(claims.clients, axis=1) * np.linalg.norm(truth, axis=1)
        products = np.sum(claims.clients * truth, axis=1)
        return {"client_cosine": np.mean(products / np.where(lengths > 0, lengths, 1))}
