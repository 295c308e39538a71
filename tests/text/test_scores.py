import numpy as np
import pytest

from secagg_bench.workloads.records import Held, Reconstruction, Records
from secagg_bench.workloads.text.commonplace import Commonplace
from secagg_bench.workloads.text.scores import marked_words, resemblance, text_scores

MARKER, UNKNOWN = 98, 99
PROMPT, FOOTER = [80, 81, 82, 83, 84], [90, 91, 92, 93]


def rows(*records):
    inputs = np.array([[*record, *[-1] * (14 - len(record))] for record in records])
    return Records(inputs, np.zeros(len(inputs), int))


def claim(whole, words, owner=-1):
    inputs = rows(*whole, *([word] for word in words)).inputs
    listed = np.arange(len(inputs)) < len(whole)
    return Reconstruction(inputs, -np.ones(len(inputs)), np.full(len(inputs), owner), None, listed)


def scores_of(found, private, public, stranger=(70, 71)):
    held = Held(private, rows(stranger), rows(stranger), np.random.default_rng(0))
    return text_scores(found, held, Commonplace(public.inputs, [MARKER], [UNKNOWN]), str)[0]


def test_scores_by_hand():
    private, public = [rows([1, 2, 3]), rows([1, 4])], rows([1, 9, 9], [9, 1, 8, 7])
    found = claim([[1, 2, 3], [1, 4, 5]], [1, 2, 3, 5, 6])
    assert scores_of(found, private, public, stranger=[1, 7, 7]) == {
        "records_exact": 1 / 2,
        "records_exact_chance": 0,
        "records_compared": 2,
        "texts_guessed": 2,
        "tokens_in_place": pytest.approx((1 + 2 / 3) / 2),
        "tokens_in_place_chance": pytest.approx(1 / 3),
        "words_found": 3 / 4,
        "words_right": 3 / 5,
        "words_found_baseline": 1 / 4,
    }
    misplaced = scores_of(claim([[1, 2, 3]], [2, 3], owner=1), private, public)
    assert (misplaced["records_exact"], misplaced["words_found"]) == (0, 0)
    likeness = resemblance(found, rows([1, 2, 3], [3, 2, 1], [1, 7], [8, 7]), public, 2)
    assert (np.diff(likeness) < 0).all()


@pytest.mark.parametrize(
    "form",
    [
        lambda a, b: [*PROMPT, a, b],
        lambda a, b: [a, b, *FOOTER],
        lambda a, b: [*PROMPT, a, *FOOTER, b],
        lambda a, b: [80, a, b, 90],
        lambda a, b: [a, MARKER, UNKNOWN, b],
    ],
    ids=["prompt", "footer", "template", "one word at each end", "marker and unknown"],
)
def test_what_public_texts_give_away_is_not_scored(form):
    public, private = rows(*(form(at, at + 1) for at in range(10, 50))), [rows(form(1, 2))]
    for guess, right in (form(5, 6), 0), (form(1, 6), 0.5), (form(1, 2), 1):
        row = scores_of(claim([guess], guess), private, public, form(70, 71))
        assert row["tokens_in_place"] == row["words_found"] == row["words_right"] == right
        assert (row["records_exact"], row["tokens_in_place_chance"]) == (right == 1, 0)


def test_a_prompt_too_rare_to_be_left_out_shows_in_the_chance():
    public = rows(*([at, at + 1] for at in range(10, 50)))
    row = scores_of(claim([[*PROMPT, 5]], []), [rows([*PROMPT, 1])], public, [*PROMPT, 70])
    assert row["tokens_in_place"] == row["tokens_in_place_chance"] == 5 / 6


def test_a_common_value_must_be_right_in_a_copy():
    public = rows(*([at, *FOOTER, 60 + at % 2] for at in range(10, 50)))
    row = scores_of(claim([[1, *FOOTER, 61]], []), [rows([1, *FOOTER, 60])], public)
    assert row["records_exact"] == 0


def test_a_copy_need_not_have_the_footer_of_every_text():
    public = rows(*([at, at + 1, *FOOTER] for at in range(10, 50)))
    for guess in [1, 2], [1, 2, *FOOTER, 5]:
        assert scores_of(claim([guess], []), [rows([1, 2, *FOOTER])], public)["records_exact"] == 1


def test_a_text_of_unknown_words_is_never_copied():
    texts = [UNKNOWN] * 3, [*PROMPT, UNKNOWN]
    public = rows(*([*PROMPT, at] for at in range(10, 50)))
    row = scores_of(claim(texts, [UNKNOWN, *PROMPT]), [rows(*texts)], public)
    assert row["records_compared"] == 0
    assert row["records_exact"] is row["words_found"] is row["tokens_in_place"] is None


def test_wrong_words_and_a_missing_end_are_marked():
    pieces = marked_words("the cat sat on the mat", "the dog sat on the")
    assert "".join(piece for piece, _ in pieces) == "the dog sat on the…"
    assert [piece for piece, wrong in pieces if wrong] == ["dog", "…"]
