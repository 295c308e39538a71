"""The columns that measures other than `leakage` fill."""

from secagg_bench.base.column import Column
from secagg_bench.scoring.score import Score


class SearchScore(Score):
    title = "Training and breaking points"
    columns = (
        Column(
            "accuracy",
            "Held-out accuracy",
            "after the last round of `training`, whose costs are means per round",
            "%",
            4,
            heading="accuracy",
        ),
        Column("population", "Population", "the clients that `training` draws from", "count"),
        Column("tuned_learning_rate", "Learning rate", "chosen on public data by `measure.tuning`"),
        Column("tuned_clip_norm", "Clipping norm", "tuned, in place of `scheme.clip_norm`"),
        Column(
            "breaking_point",
            "Breaking point",
            "the fewest antennas, colluders or rounds that expose a client; empty if none did",
            heading="breaks at",
        ),
        Column("searched_up_to", "Searched up to", "the search's limit", "count"),
        Column("probes", "Probes", "how many values it tried", "count"),
        Column("dropouts_survived", "Dropouts survived", "the most, by `tolerance`", "count"),
        Column("dropouts_uplink_bytes", "Bytes up with them", "of a client that stays"),
        Column("dropouts_server_seconds", "Server's CPU seconds with them", "in a round", digits=2),
        Column("rejected_bounded", "Rejects a flipped update", "of an honest length", "%"),
        Column("rejected_boosted", "Rejects a boosted one", "longer by the number of clients", "%"),
        Column("rejected_wrapping", "Rejects a wrapping one", "whose squares add up to 0", "%"),
        Column("server_bytes", "Server's bytes", "sent or relayed, on the wire", tabled=False),
        Column("helper_seconds", "Helpers' CPU seconds", "on the wire", digits=2, tabled=False),
    )


class ConditionScore(Score):
    title = "Conditioning"
    columns = (
        Column(
            "cond_true",
            "cond(L)",
            "the paper's, perturbations included; from `conditioning`, or `measure.cond_true`",
            digits=4,
            heading="cond(L)",
            least=1,
        ),
        Column("cond_bound", "Bound (15)", "the paper's bound on cond(L)", digits=4, least=1),
        Column("cond_mean", "cond(Y)", "of the mean's operator", digits=4, least=1),
        Column("cond_mean_bound", "Bound (26)", "the paper's bound on cond(Y)", digits=4, least=1),
        Column("coherence", "Coherence", "of the matrix"),
        Column("welch_bound", "Welch bound", "the least possible coherence"),
        Column("symbols", "Symbols", "s, the rows of the matrix", "count", tabled=False),
        Column("sigma_max", "Largest singular value", "of the matrix", tabled=False),
        Column("sigma_min", "Least singular value", "of the matrix", tabled=False),
        Column("sigma_limit", "Limit of σ", "the largest for which (15) is finite", tabled=False),
    )
