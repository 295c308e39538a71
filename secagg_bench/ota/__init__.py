"""Analogue aggregation: compression, channels, decoders and feasibility bounds."""
