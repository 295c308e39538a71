"""From an estimated update to training data."""
