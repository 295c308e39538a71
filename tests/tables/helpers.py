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


def hospitals(sizes=(30, 60, 120, 200, 300), seed=0):
    """Sites that differ in age. `hiv` is a coin that nothing else in a row predicts."""
    rng, site = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    tests = rng.normal(size=(len(site), 12)).round(2)
    risk = tests[:, :4].sum(axis=1) + rng.normal(0, 0.5, len(site))
    return (
        pd.DataFrame(tests)
        .add_prefix("test")
        .assign(
            site=site,
            age=rng.normal(45 + 4 * site, 12).round(),
            hiv=rng.integers(2, size=len(site)),
            days=(20 + 3 * risk).round(1),
            label=np.where(risk > 0.7, "ill", "well"),
        )
    )
