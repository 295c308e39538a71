"""Pairwise-masked secure aggregation (Bonawitz et al., CCS 2017)."""
