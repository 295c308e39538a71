recovery: analytic  # from updates to images; matching is stronger on deep models, and slower
iterations: 500  # of gradient matching
oracle_noise: false  # true tells her the noise levels that follow the clients' data
