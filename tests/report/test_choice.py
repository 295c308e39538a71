from secagg_bench.report.choice import Option, qualified, recommend

CLEAR = Option("clear", accuracy=0.9, limit=1, cost=1)
MASKED = Option("masked", accuracy=0.85, limit=0.1, cost=100)
ALIKE = Option("alike", accuracy=0.84, limit=0.1, cost=90)
ROUGH = Option("rough", accuracy=0.81, limit=0.01, cost=1)
NOISY = Option("noisy", accuracy=0.3, limit=0.01, cost=1)


def test_a_scheme_needs_a_proof_and_a_useful_accuracy():
    assert qualified([CLEAR, MASKED, ROUGH, NOISY], 0.9) == [MASKED, ROUGH]
    assert recommend([CLEAR, NOISY], 0.9) is None


def test_cost_decides_only_between_schemes_of_like_accuracy():
    assert recommend([CLEAR, MASKED, ALIKE, ROUGH], 0.9) == ALIKE
    assert recommend([MASKED, ROUGH], 0.9) == MASKED
