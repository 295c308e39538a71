"""The advice, on made-up results."""

import pytest

from secagg_bench.report.document import Bullets, Paragraph, Plot, Table
from secagg_bench.report.studies import comparison, tradeoff
from secagg_bench.results.measured import Measured
from secagg_bench.results.store import Entry, Manifest
from secagg_bench.results.table import StoredRun

NONE = "none of these schemes"
LIES, CURIOUS, OUTSIDER = "Server that lies", "Curious server", "Outsider, one antenna"
SHARED = {"epsilon": 4, "epsilon_target": 4, "trusts": "the clients"}


def run(scheme, attack, accuracy, leak, limit, part="options", cost=10, **more):
    row = {"status": "ok", "reason": "", "accuracy": accuracy, "channel_uses": cost, "rounds": 2}
    row |= {"records_identified": leak, "records_identified_bound": limit, "records_scored": 400}
    row |= {"records_identified_chance": 0.01}
    return part, scheme, attack, {"clients": 50, "population": 500, "analogue": 0, **row, **more}


RUNS = [
    run("sealed", "eavesdropper", 0.88, 0, 0.01),
    run("sealed", "curious_server", 0.88, 1, 1),
    run("quiet", "eavesdropper", 0.88, 0.01, 1, cost=1),
    run("quiet", "curious_server", 0.88, 0.01, 1, cost=1),
    run("shared", "eavesdropper", 0.83, 0, 0.01, **SHARED),
    run("shared", "curious_server", 0.83, 0.02, 0.1, **SHARED),
    run("shared", "fake_keys", 0.82, 0.05, 0.15, **SHARED),
    run("local", "curious_server", 0.4, 0.02, 0.08, epsilon=4, epsilon_target=4, trusts="nobody"),
]


def stored(runs):
    entries, trials = [], {}
    for key, (part, scheme, attack, row) in enumerate(runs):
        config = {
            "scheme": {"name": scheme},
            "attack": {"name": attack},
            "workload": {"name": "table", "samples": 4},
            "measure": {"name": "training", "tuning": 8},
            "federation": {"encrypted_uplink": True},
        }
        entries.append(Entry(str(key), part, config, [], []))
        series = {"training": [row | {"round": number} for number in (1, 2)]}
        trials[str(key)] = [Measured(row, series)] * 3
    return StoredRun(Manifest("", "tradeoff", [], entries), trials)


def blocks(runs, layout=tradeoff):
    found = [block for section in layout.sections(stored(runs)) for block in section.blocks]
    named = {one.name: one for one in found if isinstance(one, Table | Plot)}
    said = [item for one in found if isinstance(one, Bullets) for item in one.items]
    return named, [*(one.text for one in found if isinstance(one, Paragraph)), *said]


def advice(runs):
    return {
        row[0]: getattr(row[1], "text", row[1]).removesuffix(", 50 a round")
        for row in blocks(runs)[0]["advice"].rows
    }


def test_the_advice_rests_on_proofs_and_the_stars_agree_with_it():
    assert advice(RUNS) == {OUTSIDER: "sealed", CURIOUS: "shared", LIES: NONE}
    named, findings = blocks(RUNS)
    starred = {
        adversary: row[0].text
        for row in named["overview"].rows
        for adversary, cell in zip(named["overview"].header, row, strict=True)
        if "★" in getattr(cell, "text", "")
    }
    assert starred == {OUTSIDER: "sealed", CURIOUS: "shared"}
    assert "local, which trains to only 40.0%" in findings[1]


def test_a_limit_that_repeating_an_attack_would_raise_is_not_shown():
    table = blocks(RUNS)[0]["overview"]
    (row,) = (one for one in table.rows if one[0].text == "shared")
    curious, lies = (row[table.header.index(one)] for one in (CURIOUS, LIES))
    assert (curious.text, lies.text) == ("limited to 10% ★", "no limit if repeated")
    assert lies.rank > curious.rank


def test_the_advice_and_the_guarantees_give_the_epsilon_that_was_spent():
    colluded = run("shared", "collusion", 0.83, 0.02, 0.15, **SHARED | {"epsilon": 5.98})
    named = blocks([*RUNS, colluded])[0]
    spent = {row[0]: row[5].value for row in named["advice"].rows if row[1] == "shared, 50 a round"}
    assert spent == {CURIOUS: 4, "Server with half the clients": 5.98}
    _, target, most, *_ = named["guarantees"].rows[0]
    assert (target.value, most.value, most.note) == (4, 5.98, "against collusion")


@pytest.mark.parametrize(
    ("lie", "expected"),
    [
        ([run("shared", "fake_keys", 0.82, 0.02, 0.1, **SHARED)], "shared"),
        ([run("shared", "fake_keys", 0.82, 0.5, 0.1, **SHARED)], NONE),
        ([run("shared", "fake_keys", 0.7, 0.05, 0.1, **SHARED)], NONE),
        ([run("sealed", "fake_keys", 0.88, 1, 1)], NONE),
    ],
    ids=["held", "refuted", "spoilt", "untested"],
)
def test_a_scheme_is_advised_against_lies_only_if_it_met_them(lie, expected):
    assert advice([*(one for one in RUNS if one[2] != "fake_keys"), *lie])[LIES] == expected


def test_a_scheme_that_fails_against_a_listener_is_not_shown_as_untested():
    table = blocks(RUNS)[0]["overview"]
    notes = {row[0].text: row[table.header.index(LIES)].note for row in table.rows}
    assert notes["sealed"] == notes["quiet"] == "as curious_server"


def test_an_outsider_is_shown_with_the_better_of_listening_and_a_false_pilot():
    air = [run("air", "eavesdropper", 0.8, 0.31, 1), run("air", "pilot_spoofing", 0.7, 0.29, 1)]
    table = blocks([*RUNS, *air, run("air", "curious_server", 0.8, 0.4, 1)])[0]["overview"]
    (row,) = (one for one in table.rows if one[0].text == "air")
    assert row[table.header.index(OUTSIDER)].text == "31% identified"


def test_a_lie_on_too_few_records_does_not_hide_what_listening_gets():
    lie = run("quiet", "channel_lie", 0.88, 0.5, 1, records_scored=1)
    runs = [*RUNS[:2], run("quiet", "curious_server", 0.88, 0.3, 1), lie]
    cell = blocks(runs)[0]["overview"].rows[1][-1]
    assert (cell.text, cell.note) == ("30% identified", "as curious_server")


def test_a_cell_that_found_nothing_says_how_far_epsilon_rose():
    lie = run("shared", "fake_keys", 0.82, 0.01, 1, **SHARED | {"epsilon": 48})
    rows = blocks([*RUNS[:6], lie])[0]["overview"].rows
    assert (rows[-1][-1].text, rows[-1][-1].note) == ("no records found", "ε rises to 48")


def test_the_advice_and_the_overview_give_one_cost_and_one_limit():
    runs = [run("shared", "curious_server", 0.83, 0.02, 0.0971, **SHARED)]
    named = blocks([*runs, run("shared", "imprint", 0.83, 0.02, 0.0971, cost=7, **SHARED)])[0]
    ((_, _, cost, *cells),) = named["overview"].rows
    assert {row[6].value for row in named["advice"].rows} == {cost.value} == {20}
    assert {row[4].value for row in named["advice"].rows} == {0.098}
    assert {cell.text for cell in cells} == {"limited to 9.8% ★"}


def test_a_false_pilot_counts_against_a_scheme_in_the_air():
    air = [run("air", one, 0.88, 0.01, 0.1, cost=1) for one in ("eavesdropper", "curious_server")]
    assert advice([*RUNS, *air])[OUTSIDER] == "air"
    spoofed = run("air", "pilot_spoofing", 0.88, 0.01, 0.12, cost=1)
    assert advice([*RUNS, *air, spoofed])[OUTSIDER] == "sealed"


def test_a_setting_that_met_one_adversary_alone_is_never_advised():
    cheaper = run("shared", "curious_server", 0.83, 0.02, 0.1, "planning", 4, clients=20, **SHARED)
    assert advice([*RUNS, cheaper]) == advice(RUNS)


def test_the_findings_follow_the_results():
    before = " ".join(blocks(RUNS)[1])
    assert "within its proven limit in all 5 cells" in before
    assert f"shared trusts the clients. Its limit is too high against: {LIES}." in before
    assert "Without a radio" not in before
    air = run("air", "curious_server", 0.84, 0.02, 0.1, cost=1, analogue=1)
    broken = run("local", "collusion", 0.4, 0.5, 0.08)
    after = " ".join(blocks([*RUNS, air, broken])[1])
    assert "EXCEEDS its limit beyond chance for collusion on local." in after
    assert "the same rule picks shared against the curious server: 83.0%" in after


def test_the_planning_plots_have_a_line_for_each_size_of_round():
    sweep = [
        run("shared", "curious_server", size / 1000 + epsilon / 100, 0.02, epsilon / 40,
            part=f"planning {size}", clients=size, epsilon=2 * epsilon, epsilon_target=epsilon,
            dp_delta=1e-5)
        for size in (50, 500)
        for epsilon in (4, 1)
    ]  # fmt: skip
    named = blocks([*RUNS, *sweep])[0]
    lines = {one.label: one.y for one in named["epsilon-accuracy"].series}
    assert lines == {
        "shared, 50 a round": pytest.approx([6, 9]),
        "shared, 500 a round": pytest.approx([51, 54]),
    }
    assert [one.y for one in named["epsilon-leak"].series if "limit" in one.label] == [[2.5, 10]]


def test_the_general_report_shows_leaks_by_round_and_each_guarantee():
    named = blocks(RUNS, comparison)[0]
    assert len(named["training-rounds"].series) == 4
    assert "shared, curious_server: limit" in [one.label for one in named["training-leak"].series]
    assert [row[-1] for row in named["guarantees"].rows] == ["the clients", "nobody"]
