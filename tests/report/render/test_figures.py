"""What figures draw, and what their files hold."""

import base64
import io
import re

import matplotlib
import numpy as np
import pytest
from PIL import Image

from secagg_bench.report.document import Gallery, GalleryRow, HeatMap, Plot, Series
from secagg_bench.report.render import render
from secagg_bench.report.render.canvas import plain_number
from secagg_bench.report.render.grids import draw_heat_map
from secagg_bench.report.render.palette import Palette
from secagg_bench.report.render.plots import draw_plot
from tests.report.render.helpers import document_of, run, sample, write

pytestmark = pytest.mark.filterwarnings("error")


def axes_of(*series, **scales):
    figure = draw_plot(Plot("p", "", "x", "y", series, **scales), Palette())
    figure.draw_without_rendering()
    return figure.axes[0]


def visible_ticks(axis):
    low, high = axis.get_view_interval()
    ticks = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
    return [label.get_text() for place, label in ticks if low <= place <= high]


def test_output_repeats_and_neither_reads_nor_changes_the_callers_settings(files, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight", "font.size": 20}):
        before = dict(matplotlib.rcParams.copy())
        assert render(sample()) == files
        assert dict(matplotlib.rcParams.copy()) == before


def test_pdfs_are_one_column_wide_with_embedded_truetype(files, tmp_path):
    pdfs = sorted(write(files, tmp_path).glob("figures/*.pdf"))
    assert len(pdfs) == 4
    for pdf in pdfs:
        assert re.search(r"Page size: +244\.8 x", run("pdfinfo", pdf))
        fonts = run("pdffonts", pdf).splitlines()[2:]
        assert fonts
        assert all(re.search(r"TrueType +\S+ +yes", font) for font in fonts)
    assert b"/Subtype /Image" not in files["figures/antennas.pdf"]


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


def test_unsorted_points_keep_their_intervals_and_rings():
    y = np.array([30.0, 10, np.inf, 20])
    axes = axes_of(Series("a", [3, 1, 4, 2], y, y - 1, y + 2, emphasis=[True, False, False, False]))
    rings, line = axes.lines
    np.testing.assert_array_equal(line.get_xydata(), [[1, 10], [2, 20], [3, 30], [4, np.nan]])
    np.testing.assert_array_equal(rings.get_xydata(), [[3, 30]])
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
    ],
)
def test_ticks_read_as_plain_numbers(x, log, ticks):
    assert visible_ticks(axes_of(Series("a", x, x), x_log=log).xaxis) == ticks


def test_plain_numbers():
    values = [-0.0, -0.25, 7850, 1e-5, 2.5e9, 1e10, -1e-9, -np.inf]
    texts = ["0", "−0.25", "7,850", "10⁻⁵", "2.5×10⁹", "10¹⁰", "−1×10⁻⁹", "−∞"]
    assert list(map(plain_number, values)) == texts


def test_labels_keep_their_look_and_groups_share_a_colour():
    palette = Palette()
    series = [Series(str(n), [], [], group=str(n)) for n in range(12)]
    first = palette.looks(series)
    assert len({look.colour for look in first}) == len({look.marker for look in first}) == 12
    bound = Series("bound", [], [], style="reference", group="7")
    reference, seventh, new = palette.looks([bound, series[7], Series("new", [], [])])
    assert (seventh.colour, seventh.marker) == (first[7].colour, first[7].marker)
    assert reference.colour == seventh.colour != new.colour
    assert (reference.marker, bool(reference.dashes), seventh.dashes) == ("", True, ())


def test_heat_map_values_stand_in_their_own_cells():
    heat_map = HeatMap("h", "", "x", "y", "v", [*"ab"], [*"cd"], [[7853, np.nan], [-0.1234, 0]])
    cells = {text.get_position(): text.get_text() for text in draw_heat_map(heat_map).axes[0].texts}
    assert cells == {(0, 0): "7,853", (1, 0): "–", (0, 1): "−0.123", (1, 1): "0"}
    text = render(document_of(heat_map))["figures/h.csv"].decode()
    assert text.split() == ["x,y,v", "a,c,7853.0", "b,c,", "a,d,-0.1234", "b,d,0.0"]


def test_a_plot_csv_keeps_every_point():
    series = [Series("=a", [1, 2], [-0.5, np.inf], [-1, 0], [0, 1]), Series("b", [3], [np.nan])]
    text = render(document_of(Plot("p", "", "x", "y", series)))["figures/p.csv"].decode()
    assert text.split() == ["series,x,y,low,high", "'=a,1,-0.5,-1,0", "'=a,2,inf,0,1", "b,3,,,"]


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
    assert Image.open(io.BytesIO(render(document_of(block))["figures/f.png"])).width == 884
