"""PINE (Rothblum et al., arXiv 2311.10237): proving to two servers that a vector is short."""
