# No columns beyond the built-in ones.
_target_: secagg_bench.scoring.score.Score
