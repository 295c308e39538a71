from secagg_bench.report.choice import Option, recommend, unbeaten

CLEAR = Option("clear", accuracy=0.9, leakage=1.0, cost=100, held=False)
MASKED = Option("masked", accuracy=0.9, leakage=0.5, cost=105, held=True)
TWIN = Option("twin", accuracy=0.895, leakage=0.47, cost=110, held=True)
AIR = Option("air", accuracy=0.895, leakage=1.0, cost=1, held=False)
NOISY = Option("noisy", accuracy=0.3, leakage=0.01, cost=1, held=True)


def test_small_differences_are_ties():
    assert unbeaten([CLEAR, MASKED, TWIN, AIR, NOISY]) == [MASKED, TWIN, AIR, NOISY]


def test_a_scheme_that_exposed_a_client_beats_none_that_held():
    leaky = Option("leaky", accuracy=0.9, leakage=0.2, cost=10, held=False)
    assert unbeaten([CLEAR, MASKED, leaky]) == [MASKED, leaky]


def test_advice_prefers_holding_then_accuracy_then_cost():
    assert recommend([CLEAR, TWIN, MASKED, AIR, NOISY]) == MASKED
    assert recommend([CLEAR, AIR, NOISY]) == NOISY
    assert recommend([CLEAR, AIR]) is None
