import pytest

from tests.experiment.helpers import open_lab, skip_figures, skip_report

lab = pytest.fixture(open_lab)
no_figures = pytest.fixture(skip_figures)
no_report = pytest.fixture(skip_report)
