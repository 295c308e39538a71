"""For the report, until it reads the catalogue alone."""

from secagg_bench.scoring.records import kind_score

TableScore = kind_score("tables")
