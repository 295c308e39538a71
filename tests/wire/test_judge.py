import re

import pytest

from secagg_bench.wire.findings import Status
from tests.wire.broken import DOUBTFUL, LEAKING
from tests.wire.sound import SOUND

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_protocol_holds(name):
    found = SOUND[name].judge()
    assert found.status is Status.HOLDS, found.reason
    assert "depends on the sum alone" in found.reason
    assert ('Assumed: "the proof is zero-knowledge"' in found.reason) == (name == "verified")


@pytest.mark.parametrize("name", LEAKING)
def test_a_leak_is_named(name):
    found = LEAKING[name].judge()
    assert found.status is Status.LEAKS, found.reason
    assert re.search(LEAKING[name].says, found.reason), found.reason


@pytest.mark.parametrize("name", DOUBTFUL)
def test_what_cannot_be_judged_does_not_reassure(name):
    found = DOUBTFUL[name].judge()
    assert found.status is Status.UNSURE, found.reason
    assert re.search(DOUBTFUL[name].says, found.reason), found.reason
