"""The user's code, found by its dotted name."""

import pytest

import secagg_bench as sb
from secagg_bench.experiment.cell import locate
from secagg_bench.workloads.options import imported


@pytest.mark.parametrize(
    "find",
    [
        lambda name: locate("scheme", {"_target_": name}),
        lambda name: sb.load_scheme("plain", rule=name),
        lambda name: imported(name, "the model"),
    ],
)
def test_a_module_in_a_package_says_what_it_could_not_import(find, tmp_path, monkeypatch):
    (package := tmp_path / tmp_path.name).mkdir()
    (package / "__init__.py").touch()
    (package / "mine.py").write_text("import an_absent_library\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(sb.InputError, match="No module named 'an_absent_library'"):
        find(f"{package.name}.mine.Mine")
    with pytest.raises(sb.InputError, match="no attribute 'Typo'"):
        find(f"{package.name}.Typo")
