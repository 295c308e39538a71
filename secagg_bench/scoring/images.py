"""For the report, until it reads the catalogue alone."""

from secagg_bench.scoring.records import kind_score

ImageScore = kind_score("images")
