"""What an axis calls a setting."""

from secagg_bench.results.table import StoredRun

# By key, or by its last part. Options whose names are plain words need no entry.
_NAMES = {
    "attack.antennas": "Adversary's antennas",
    "attack.bins": "Bins in the server's layer",
    "attack.correlation": "Correlation with the server's fading",
    "attack.distance": "Outsider's distance (the server's is 1)",
    "attack.load": "Records that fire each unit",
    "attack.noise_std": "Adversary's noise (standard deviation)",
    "attack.rounds": "Rounds that the adversary keeps",
    "attack.snr_db": "Adversary's SNR (dB)",
    "dropout.rate": "Dropout rate (fraction of clients)",
    "federation.snr_db": "SNR of digital links (dB)",
    "scheme.antennas": "Server's antennas",
    "workload.learning_rate": "Clients' learning rate",
    "cutoff": "Cut-off (squared gain)",
    "dirichlet": "Dirichlet concentration of labels",
    "estimate_error": "Channel estimate's error (relative)",
    "group_size": "Clients in a group",
    "length": "Length of a record (tokens)",
    "lora_rank": "LoRA rank",
    "noise_std": "Receiver's noise (standard deviation)",
    "participants": "Clients in a round",
    "path": "Input file",
    "phase_error": "Phase error (radians)",
    "power_budget": "Power budget (per symbol)",
    "rician_k": "Rician K-factor",
    "samples": "Records per client",
    "sigma": "Perturbation σ",
    "size": "Side of an image (pixels)",
    "snr_db": "SNR (dB)",
    "spacing": "Spacing of a client's turns (rounds)",
    "threshold": "Threshold (shares)",
}
_UNITS = {"db": "dB", "hz": "Hz", "ms": "ms", "seconds": "s", "bytes": "bytes", "bits": "bits"}


def setting_name(key: str, results: StoredRun | None = None) -> str:
    """The label that its class declares in this run, or else words, as "Gain (dB)" for gain_db."""
    for entry in results.manifest.cells if results else ():
        if key in entry.labels:
            return entry.labels[key]
    if key in _NAMES:
        return _NAMES[key]
    option = key.rpartition(".")[2]
    stem, _, ending = option.rpartition("_")
    words = f"{stem} ({_UNITS[ending]})" if stem and ending in _UNITS else option
    name = _NAMES.get(option) or (words[:1].upper() + words[1:]).replace("_", " ")
    return f"{name}, of the adversary" if key.startswith("attack.channel.") else name
