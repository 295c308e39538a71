"""One module for each layout. Its `sections(results)` gives the first screen, and then the rest."""

LAYOUTS = ("comparison", "leakage", "paper", "poisoning", "protocol", "radio", "tradeoff", "trends")
