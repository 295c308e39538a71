import numpy as np
import pandas as pd

from secagg_bench.workloads.tables import TableWorkload


def patients(count=200, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 90, count),
            "income": rng.lognormal(8, 1, count).round(2),
            "balance": rng.normal(0, 50, count).round(1),
            "town": rng.choice(["Zürich", "St. John's, NL", "<b>Ely</b>", ""], count),
            "smoker": rng.choice(["yes", "no"], count),
        }
    )
    frame.loc[::7, "balance"] = np.nan
    return frame.assign(label=np.where(frame["age"] > rng.integers(90, size=count), "-", "None"))


def workload(folder, content, name="rows.csv", **options):
    """`content` is a frame, text, bytes, or a function that writes to a path."""
    path = folder / name
    if isinstance(content, pd.DataFrame):
        content.to_csv(path, index=False)
    elif callable(content):
        content(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return TableWorkload(path=path, **options)
