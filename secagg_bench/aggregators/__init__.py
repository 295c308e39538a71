"""Schemes: the interface in `base`, and in `composed` how the built-in ones are put together."""


def __getattr__(name: str) -> object:
    if name != "SCHEMES":
        raise AttributeError(name)
    import importlib

    return importlib.import_module("secagg_bench.experiment.schemes").SCHEMES
