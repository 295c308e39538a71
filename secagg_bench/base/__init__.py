"""What every other folder may use: errors, options, seeds, the cache and progress."""
