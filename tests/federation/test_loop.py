"""An adversary acts at fixed points in the loop, and sees the earlier rounds."""

import numpy as np

import secagg_bench as sb
from tests.helpers import encounter, scores, sparse_updates


class Adaptive(sb.Attack):
    """Leaves out, in the second round, the client that the first round's sum points to."""

    def plan(self, public, rng):
        return [sb.Plan(), sb.Plan()]

    def revise(self, plan, earlier, rng):
        if not earlier.views:
            return plan
        loudest = int(np.argmax(earlier.views[0].linear().values[0]))
        return sb.Plan(participants=tuple(one for one in range(8) if one != loudest))


def test_the_attacker_revises_a_round_from_the_earlier_ones():
    updates = sparse_updates()
    updates[5, 5] = 7
    first, second = encounter("secagg", Adaptive(), updates).play().views
    assert set(first.clients) - set(second.clients) == {5}
    assert scores("secagg", Adaptive(), updates)["client_nmse_worst_db"] < -60


def test_a_view_without_equations_says_why():
    (view,) = encounter("secagg", sb.load_attack("curious_server")).play().views
    assert len(view.raw()) > 8 * 200
    signed = sb.load_scheme("secagg", active=True, threshold=8)
    (view,) = encounter(signed, "fake_keys").play().views
    assert "no sum" in view.linear()
