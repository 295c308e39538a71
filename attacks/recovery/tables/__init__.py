"""Recovery of table rows.

A lone row is read off the first layer's gradient. For a sum of up to 1,000 rows, `matching` fits
relaxed rows, whose categories are probabilities, and `solving` makes them exact. A row is copied if
every category is right, and every number within 1% of its column's standard deviation.
"""
