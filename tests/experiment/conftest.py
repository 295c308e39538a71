import pytest

from tests.experiment.helpers import open_lab, skip_figures

lab = pytest.fixture(open_lab)
no_figures = pytest.fixture(skip_figures)
