"""The columns of results.csv. docs/results.md says what each one means."""

LABELS = ("scheme", "attack", "trial", "status", "reason", "workload", "measure", "part")

SCORES = (
    *("mean_nmse_db", "decode_nmse_db", "sent_nmse_db", "mean_max_error", "quantisation_step"),
    *("union_support", "saturated", "refusals", "clients", "contributors", "dimension"),
    *("rounds", "aborted_rounds", "cond_server", "cond_attacker", "cond_true"),
    *("attacker_rank", "attacker_mean_nmse_db"),
    *("client_nmse_db", "client_nmse_ideal_db", "client_nmse_plain_db"),
    *("client_nmse_worst_db", "client_nmse_worst_ideal_db", "client_nmse_worst_plain_db"),
    *("client_sent_nmse_db", "client_sent_nmse_worst_db", "client_sent_nmse_from_mean_db"),
    "client_exposure_db",
    *("images_identified", "images_identified_ideal", "images_identified_plain"),
    *("images_identified_honest", "images_identified_chance"),
    *("images_attributed", "images_attributed_chance", "images_exact", "images_scored"),
    *("psnr_db", "psnr_ideal_db", "psnr_plain_db", "psnr_baseline_db"),
    *("label_overlap", "label_overlap_baseline"),
    *("epsilon_lower", "epsilon_lower_ideal", "epsilon_lower_plain"),
    *("epsilon_analytic", "epsilon_ceiling", "tpr_at_1pct_fpr", "tpr_at_0.1pct_fpr"),
    *("canaries", "audit_delta", "audit_confidence"),
    *("uplink_bytes", "downlink_bytes", "channel_uses", "channel_uses_shared", "energy", "snr_db"),
    *("seconds", "client_seconds", "server_seconds"),
    *("accuracy", "breaking_point", "searched_up_to", "probes"),
    *("symbols", "sigma_max", "sigma_min", "coherence", "welch_bound"),
    *("cond_bound", "sigma_limit", "cond_mean", "cond_mean_bound"),
)
