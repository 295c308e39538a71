"""What figures draw, and what their files hold."""

import base64
import io
import re

import matplotlib
import numpy as np
import pytest
from PIL import Image

from secagg_bench.report.document import Gallery, GalleryRow, HeatMap, Plot, Series
from secagg_bench.report.page import built_in
from secagg_bench.report.render import render
from secagg_bench.report.render.canvas import plain_number
from secagg_bench.report.render.grids import draw_heat_map
from secagg_bench.report.render.palette import Palette
from secagg_bench.report.render.plots import draw_plot
from tests.report.render.helpers import document_of, run, sample, write

SCHEMES = built_in()
pytestmark = pytest.mark.filterwarnings("error")


def axes_of(*series, **scales):
    figure = draw_plot(Plot("p", "", "x", "y", series, **scales), Palette([series]))
    figure.draw_without_rendering()
    return figure.axes[0]


def visible_ticks(axis):
    low, high = axis.get_view_interval()
    ticks = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
    return [label.get_text() for place, label in ticks if low <= place <= high]


@pytest.mark.slow
def test_output_repeats_and_neither_reads_nor_changes_the_callers_settings(files, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight", "font.size": 20}):
        before = dict(matplotlib.rcParams.copy())
        assert render(sample()) == files
        assert dict(matplotlib.rcParams.copy()) == before


@pytest.mark.slow
def test_pdfs_are_one_column_wide_with_embedded_truetype(files, tmp_path):
    pdfs = sorted(write(files, tmp_path).glob("figures/*.pdf"))
    assert len(pdfs) == 4
    for pdf in pdfs:
        assert re.search(r"Page size: +244\.8 x", run("pdfinfo", pdf))
        fonts = run("pdffonts", pdf).splitlines()[2:]
        assert fonts
        assert all(re.search(r"TrueType +\S+ +yes", font) for font in fonts)
    assert b"/Subtype /Image" not in files["figures/antennas.pdf"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["<b>&_%=1+1", "_$x$ $\\frac{$ 中"])
def test_names_stay_text_in_figures(name, tmp_path):
    blocks = [
        Plot("plot", name, name, "y", [Series(name, [name], [1])]),
        HeatMap("map", name, name, "y", "value", [name], ["row"], [[1]]),
        Gallery("gallery", name, [GalleryRow(name, np.zeros((1, 1, 2, 2), np.uint8))]),
    ]
    files = render(document_of(*blocks))
    write(files, tmp_path / "out")
    drawn = "".join(name.replace("中", "[U+4E2D]").split())
    for figure, times in [("plot", 3), ("map", 2), ("gallery", 1)]:
        text = run("pdftotext", "-raw", tmp_path / f"out/figures/{figure}.pdf", "-")
        assert "".join(text.split()).count(drawn) == times
    assert b"<b>&" not in files["report.html"]


def test_unsorted_points_keep_their_intervals():
    y = np.array([30.0, 10, np.inf, 20])
    axes = axes_of(Series("a", [3, 1, 4, 2], y, y - 1, y + 2))
    (line,) = axes.lines
    np.testing.assert_array_equal(line.get_xydata(), [[1, 10], [2, 20], [3, 30], [4, np.nan]])
    bars = [[[x, 10 * x - 1], [x, 10 * x + 2]] for x in (1, 2, 3)]
    np.testing.assert_array_equal(axes.collections[0].get_segments(), bars)


def test_series_are_dodged_within_the_right_categories():
    axes = axes_of(Series("a", ["u", "v"], [1, 2]), Series("b", ["w", "u"], [3, 4]))
    first, second = (line.get_xydata() for line in axes.lines)
    assert visible_ticks(axes.xaxis) == ["u", "v", "w"]
    assert np.round(second).tolist() == [[0, 4], [2, 3]]
    assert -0.5 < first[0, 0] < 0 < second[0, 0] < 0.5


@pytest.mark.parametrize(
    ("x", "log", "ticks"),
    [
        ([1, 2, 4, 8, 16], True, ["1", "2", "4", "8", "16"]),
        ([1, 2, 3], False, ["1", "2", "3"]),
        (np.geomspace(0.01, 1000, 40), True, ["0.01", "0.1", "1", "10", "100", "1,000"]),
        (np.geomspace(1e4, 1e8, 40), True, ["10⁴", "10⁵", "10⁶", "10⁷", "10⁸"]),
        ([1, 1e4, 1e8], True, ["10⁰", "10⁴", "10⁸"]),
    ],
)
def test_ticks_read_as_plain_numbers(x, log, ticks):
    assert visible_ticks(axes_of(Series("a", x, x), x_log=log).xaxis) == ticks


def test_plain_numbers():
    values = [-0.0, -0.25, 7850, 1e-5, 2.5e9, 1e10, -1e-9, -np.inf]
    texts = ["0", "−0.25", "7,850", "10⁻⁵", "2.5×10⁹", "10¹⁰", "−1×10⁻⁹", "−∞"]
    assert list(map(plain_number, values)) == texts


VARIANTS = ["own, bits=8", "own, bits=16", "own / imprint", "own: signed"]
GROUPS = dict.fromkeys(VARIANTS, "own") | {"secagg at ε = 4": "secagg"}


def looks_of(*plots, fixed=()):
    plots = [[Series(label, [], [], group=GROUPS.get(label)) for label in plot] for plot in plots]
    palette = Palette(plots, fixed)
    return [palette.looks(plot) for plot in plots]


def test_a_scheme_has_one_colour_and_marker_however_many_series_come_between():
    crowd = [f"scheme{n}" for n in range(19)]
    (first, _), many, namesakes, last = looks_of(["own", "x"], crowd, VARIANTS, [*crowd[:9], "own"])
    assert {(one.colour, one.marker) for one in (*namesakes, last[-1])} == {
        (first.colour, first.marker)
    }
    assert len({one.fill for one in namesakes}) == len(VARIANTS)
    assert last[:9] == many[:9]
    assert len({one.colour for one in many}) == len(crowd)
    assert len({one.colour for one in last}) == len({one.marker for one in last}) == 10


def test_built_in_schemes_look_the_same_in_every_report_and_unlike_each_other():
    (every,) = looks_of(SCHEMES, fixed=list(SCHEMES))
    assert len({(one.colour, one.marker) for one in every}) == len(SCHEMES)
    ((own, secagg),) = looks_of(["own", "secagg at ε = 4"], fixed=list(SCHEMES))
    assert secagg == every[list(SCHEMES).index("secagg")]
    assert own.colour != secagg.colour


def test_a_reference_is_dashed_in_the_colour_of_its_group():
    series = [Series("bound", [], [], style="reference", group="a"), Series("a", [], [])]
    reference, measured = Palette([series]).looks(series)
    assert reference.colour == measured.colour
    assert (reference.marker, bool(reference.dashes), measured.dashes) == ("", True, ())


@pytest.mark.parametrize("log", [False, True])
def test_equal_series_all_show(log):
    series = [Series(f"s{n}", [1, 2, 4], [100, 100, 100]) for n in range(5)]
    series += [Series(n, [1, 2, 4], [100] * 3, style="reference", group=n) for n in "ab"]
    series += [Series("far", [1, 2, 4], [1, 2, 3])]
    axes = axes_of(*series, x_log=log, y_log=log)
    axes.figure.canvas.draw()
    pixels = np.asarray(axes.figure.canvas.buffer_rgba())[::-1, :, :3]
    (left, bottom), (right, top) = axes.bbox.get_points().astype(int)
    for look in Palette([series]).looks(series):
        colour = np.round(255 * np.array(matplotlib.colors.to_rgb(look.colour)))
        assert (pixels[bottom:top, left:right] == colour).all(axis=2).sum() > 100
    for line in axes.lines:
        if line.get_marker() in tuple("os^DvPX*<>phd"):  # a measured value stays at its height
            drawn = line.get_transform().transform(line.get_xydata())
            assert drawn[:, 1] == pytest.approx(axes.transData.transform(line.get_xydata())[:, 1])
    assert "drawn slightly apart" in axes.figure.legends[0].get_title().get_text()
    assert not axes_of(series[0], series[-1]).figure.legends[0].get_title().get_text()


WIDE = "WWWW MMMM " * 9


@pytest.mark.parametrize(
    "block",
    [
        Plot("f", "", WIDE, WIDE, [Series(WIDE, [WIDE, "b"], [1, 2])]),
        HeatMap("f", "", WIDE, WIDE, WIDE, [WIDE, "b"], [WIDE], [[1, 2]]),
        Gallery("f", "", [GalleryRow(WIDE, np.full((1, 1, 2, 2), 255, np.uint8))]),
    ],
    ids=["plot", "heat map", "gallery"],
)
def test_no_label_crosses_the_edge_of_a_pdf(block, tmp_path):
    write(render(document_of(block)), tmp_path)
    run("pdftoppm", "-gray", "-r", "200", "-singlefile", "figures/f.pdf", "f", cwd=tmp_path)
    page = np.asarray(Image.open(tmp_path / "f.pgm"))
    assert page.min() < 100
    assert page[[0, -1]].min() == page[:, [0, -1]].min() == 255


def test_heat_map_values_stand_in_their_own_cells():
    heat_map = HeatMap("h", "", "x", "y", "v", [*"ab"], [*"cd"], [[7853, np.nan], [-12.34, 0]])
    cells = {text.get_position(): text.get_text() for text in draw_heat_map(heat_map).axes[0].texts}
    assert cells == {(0, 0): "7,853", (1, 0): "–", (0, 1): "−12", (1, 1): "0"}
    text = render(document_of(heat_map))["figures/h.csv"].decode()
    assert text.split() == ["x,y,v", "a,c,7853.0", "b,c,", "a,d,-12.34", "b,d,0.0"]


def test_a_plot_csv_keeps_every_point():
    series = [Series("=a", [1, 2], [-0.5, np.inf], [-1, 0], [0, 1]), Series("b", [3], [np.nan])]
    text = render(document_of(Plot("p", "", "x", "y", series)))["figures/p.csv"].decode()
    assert text.splitlines() == [
        'Series,x,y,"y, from","y, to"',
        *("'=a,1,-0.5,-1,0", "'=a,2,inf,0,1", "b,3,,,"),
    ]


@pytest.mark.parametrize("channels", [1, 3])
def test_the_page_shows_images_pixel_for_pixel(channels):
    pixels = np.random.default_rng(0).integers(0, 256, (2, channels, 3, 4), np.uint8)
    page = render(document_of(Gallery("g", "", [GalleryRow("a", pixels)])))["report.html"]
    strip = Image.open(io.BytesIO(base64.b64decode(re.search(rb'base64,(.*?)"', page)[1])))
    np.testing.assert_array_equal(np.atleast_3d(strip)[:, 5:9], pixels[1].transpose(1, 2, 0))


@pytest.mark.parametrize(
    "block",
    [
        Plot("f", "", "", "", []),
        Plot("f", "", "", "", [Series("a", [0, 1], [1, -1], [0, 0], [2, 2])], True, True),
        Plot("f", "", "", "", [Series("a", [1], [1], [-1], [2]), Series("b", [], [])], True, True),
        Plot("f", "", "l" * 300, "l" * 300, [Series("long " * 60, ["w" * 200], [1])]),
        Plot("f", "", "", "", [Series("a", [np.inf], [1], [np.inf], [-np.inf])]),
        HeatMap("f", "", "", "", "", ["a"], [""], [[np.nan]]),
        Gallery("f", "", []),
        Gallery("f", "", [GalleryRow("none", np.zeros((0, 3, 4, 4), np.uint8))]),
    ],
)
def test_empty_and_extreme_figures_draw_without_warnings(block):
    assert 884 <= Image.open(io.BytesIO(render(document_of(block))["figures/f.png"])).width < 1000
