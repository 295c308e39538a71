import pytest

from secagg_bench.report.render import render
from tests.report.render.helpers import sample


@pytest.fixture(scope="session")
def files():
    return render(sample())
