import sys

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.report.sections import families
from secagg_bench.results.store import Store
from secagg_bench.results.table import StoredRun
from tests.experiment.helpers import FILE, open_lab, skip_report
from tests.families.helpers import UPDATES

lab = pytest.fixture(open_lab)
pytestmark = pytest.mark.slow
STUDY = """\
    # @package _global_
    study:
      parts:
        families, tolerance: ["scheme=secagg,light_secagg,ckks", attack=none, measure=tolerance]
        families, colluders:
          ["scheme=secagg,light_secagg", attack=collusion, measure=breaking_point,
           measure.resource=colluders]
        families, coding: [scheme=light_secagg, attack=collusion, attack.colluders=3]
"""


def test_only_the_proof_rejects_a_poisoner_and_only_beyond_its_bound():
    schemes = ["secagg", "secagg_lasting_keys", "two_server_verified"]
    table = sb.evaluate(schemes, ["none"], updates=UPDATES[:4], measure="tolerance", trials=1)
    assert table["dropouts_survived"].tolist() == [1, 0, 3]
    rejected = table[["rejected_bounded", "rejected_boosted", "rejected_wrapping"]]
    assert rejected.to_numpy().tolist() == [[0, 0, 0], [0, 0, 0], [0, 1, 1]]


def test_the_table_holds_what_was_measured_and_names_a_missing_extra(lab, monkeypatch):
    monkeypatch.setitem(sys.modules, "tenseal", None)
    skip_report(monkeypatch)
    np.save("u.npy", UPDATES[:5])
    lab.write("my/experiment/few.yaml", STUDY)
    lab.run("--config-dir", "my", "experiment=few", *FILE, "trials=1", "out=run")
    (section,) = families.sections(StoredRun.load(Store(lab.folder / "run")))
    table, notes, *_ = section.blocks
    found = [(row[0], row[1], row[2].text, row[2].note, row[4].value) for row in table.rows]
    assert found == [  # of five clients, t = U = 4 and T = 2
        ("secagg", "2 of 5 clients", "server and 4 clients", "", 1),
        ("light_secagg", "3 of 5 clients", "server and 4 clients", "3 get more than the mean", 1),
    ]
    assert "[he]" in notes.items[0]
    assert "3 colluders, copies aside: more than the mean" in notes.items[1]
