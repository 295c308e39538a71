"""Attacks on the bytes of the masking protocol."""
