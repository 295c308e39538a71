import os

import pytest
from hypothesis import Phase, settings

# Without shrinking, which is slow in the tests that must find a failure.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")

# The suite runs one worker per core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"  # some tests import Flower themselves


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SECAGG_BENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def no_progress(monkeypatch):
    """What a test prints must not depend on how busy the machine is."""
    monkeypatch.setattr("secagg_bench.base.progress.QUIET_SECONDS", 3600)
