"""Schemes: the interface in `base`, and in `composed` how the built-in ones are put together."""
