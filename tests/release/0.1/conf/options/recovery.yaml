recovery: analytic  # from updates to images; matching is stronger on deep models, and slower
iterations: 500  # of gradient matching
