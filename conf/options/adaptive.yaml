clip_quantile: null  # clip_norm then only starts the norm, which follows this quantile of the updates'
clip_share: 0.1  # of the squared sensitivity, spent on the clients' votes about the norm
clip_rate: 0.2  # how fast the norm's logarithm follows them
