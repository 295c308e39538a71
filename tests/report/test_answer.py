"""The first screen and the terminal, on made-up results."""

import io
from dataclasses import replace

import pytest
from rich.console import Console

from secagg_bench.report.page import document
from secagg_bench.report.sections import exposure
from secagg_bench.report.sections.answer import leaks
from secagg_bench.report.sections.remedy import remedies
from secagg_bench.report.terminal import notices, summary_table
from secagg_bench.results.measured import Measured
from secagg_bench.results.table import StoredRun
from tests.report.cells import CELLS, entry, run_of


def grid(*cells):
    """From each cell's scheme, attack, kind and options of the scheme."""
    entries, trials = [], {}
    for key, (scheme, attack, kind, options) in enumerate(cells):
        one = entry(str(key), scheme, attack)
        one.config["scheme"].update(options)
        entries.append(replace(one, overridden=[f"scheme.{name}" for name in options]))
        trials[str(key)] = [*map(Measured, CELLS[kind])]
    return StoredRun(replace(run_of().manifest, cells=entries), trials)


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("copied", "leak under copied against curious_server; up to 10% of the records are copied"),
        ("identified", "The mean alone identifies 90% of the records under identified"),
        ("more", "More than the mean leaks"),
        ("crashed", "inconclusive"),
        ("mean", "but the records were not tested"),
        ("limited", "A proof limits the records identified to 10%"),
        ("unattacked", "nothing about privacy"),
    ],
)
def test_the_answer_follows_the_worse_verdict_and_ignores_the_control(kind, words):
    (sentence,) = leaks(run_of("control", kind).full)
    assert words in sentence


def test_the_answer_has_three_sentences_at_most_and_the_worst_first():
    first, second, third = leaks(run_of(*CELLS).full)
    assert ["leak" in first, "identifies" in second, "proof" in third] == [True] * 3


def help_for(*cells):
    results = grid(*cells)
    return " ".join(remedies(results, results.full))


LEAKY = "mine", "curious_server", "identified", {"noise": 0, "bits": 8}


def test_the_remedy_is_the_smallest_change_that_has_a_proof():
    unproved = "mine", "curious_server", "mean", {"noise": 1, "bits": 8}
    small = "mine", "curious_server", "private", {"noise": 2, "bits": 8}
    large = "other", "curious_server", "private", {"noise": 3, "bits": 4}
    assert help_for(LEAKY, unproved, large, small).startswith("On mine, scheme.noise=2 limits")
    assert "scheme.noise=1 stops the leak that was found, with no proof" in help_for(
        LEAKY, unproved
    )
    assert not help_for(small)


@pytest.mark.parametrize(
    "others",
    [
        [],
        [("other", "curious_server", "crashed", {})],
        [("other", "eavesdropper", "private", {})],
        [("other", "curious_server", "private", {}), ("other", "imprint", "copied", {})],
        [("mine", "imprint", *LEAKY[2:]), ("other", "imprint", "private", {})],
    ],
    ids=["alone", "inconclusive", "another attack", "leaks elsewhere", "met no listener"],
)
def test_a_change_that_was_not_shown_to_help_is_no_remedy(others):
    assert "To search for one: secagg-bench scheme=" in help_for(LEAKY, *others)


def test_an_active_attack_is_never_shown_as_weaker_than_listening():
    results = grid(LEAKY, ("mine", "fake_keys", "mean", {}), ("mine", "imprint", "copied", {}))
    ((_, listening, lie, model),) = exposure.matrix(results, [("", results.full)], "")[0].rows
    assert (lie.tone, lie.note) == (listening.tone, "as curious_server")
    assert (listening.text, model.text) == ("90% identified", "10% copied")
    assert model.rank > listening.rank


def test_the_answer_counts_the_cells_that_the_matrix_colours():
    lie, other = ("mine", "fake_keys", "mean", LEAKY[3]), {"noise": 1, "bits": 8}
    frame = grid(LEAKY, lie, ("mine", "fake_keys", "mean", other)).full
    identified, rest = leaks(frame)
    assert identified.endswith("90% of the records under mine against curious_server.")
    assert rest.startswith("Nothing beyond the mean was found under mine against fake_keys,")
    assert len(leaks(grid(LEAKY, lie).full)) == 1


def test_a_partial_remedy_is_the_one_that_leaks_to_the_fewest_attacks():
    kinds = {"mine": ("copied",) * 2, "a": ("identified",) * 2, "b": ("private", "identified")}
    cells = [
        (scheme, attack, kind, {})
        for scheme, own in kinds.items()
        for attack, kind in zip(("eavesdropper", "curious_server"), own, strict=True)
    ]
    said = help_for(*cells)
    assert said.startswith("In place of mine, scheme=b exposes no single client")
    assert "what still leaks to curious_server." in said


def test_a_limit_too_high_to_count_stands_beside_what_was_not_found():
    rows = run_of("unproved").full.assign(records_identified_bound=0.4)
    assert "weak limit: 40%" in exposure.answers(rows)


def test_a_remedy_over_the_air_names_the_energy_that_it_takes():
    results = grid(LEAKY, ("other", "curious_server", "private", {}))
    frame = results.full.assign(analogue=1)
    frame["energy"] = frame["scheme"].map({"mine": 20, "other": 500})
    assert "energy over noise from 20 to 500" in next(remedies(results, frame))


def test_an_active_attack_does_not_inherit_the_listener_s_proof():
    results = grid(("mine", "curious_server", "private", {}), ("mine", "collusion", "unproved", {}))
    ((_, listening, colluding),) = exposure.matrix(results, [("", results.full)], "")[0].rows
    assert (listening.text, colluding.text) == ("limited to 10%", "nothing found")


def test_the_terminal_gives_both_answers_or_a_dash():
    console = Console(file=io.StringIO(), width=200)
    console.print(summary_table(run_of("identified", "unattacked", "inapplicable")))
    lines = [line.strip() for line in console.file.getvalue().splitlines() if line.strip()]
    endings = "90% identified, only the mean", "–", "not applicable"
    assert [line.endswith(end) for line, end in zip(lines[-3:], endings, strict=True)] == [True] * 3


def test_the_terminal_ends_with_the_words_of_the_first_screen():
    results = run_of("identified", "private")
    report = document(results)
    answer, *_, remedy = report.sections[0].blocks
    said = [f"Answer. {answer.text}", f"What would help. {remedy.text}"]
    assert [*notices(results, report)][-2:] == said


@pytest.mark.parametrize("kind", CELLS)
def test_every_kind_of_cell_gets_an_answer_and_an_exhibit(kind):
    answer, exhibit, *_ = document(run_of(kind)).sections[0].blocks
    assert (answer.lead, bool(answer.text), exhibit is not None) == ("Answer.", True, True)


def test_the_terminal_names_a_rule_that_only_one_part_has():
    results = grid(*(("mine", "none", "unattacked", {"rule": one}) for one in ("mean", "median")))
    cells = [replace(one, part=one.key) for one in results.manifest.cells]
    table = summary_table(replace(results, manifest=replace(results.manifest, cells=cells)))
    assert [*table.columns[0].cells] == ["mine", "mine, rule=median"]


def test_the_answer_names_the_budget_that_tells_cells_apart():
    cells = ("mine", "curious_server", "private", {}), ("mine", "curious_server", "identified", {})
    frame = grid(*cells).full.assign(epsilon_target=[1] * 3 + [16] * 3)
    leak, proof = leaks(frame)
    assert "under mine at a target ε of 16," in leak
    assert "under mine at a target ε of 1," in proof
