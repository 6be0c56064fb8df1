import base64
import io
import re
import stat
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from edge_intox.demo.tour import IMPAIRED_TRIP, SOBER_TRIP
from tests.support import hiss, run, run_json, silence


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, **dict(attributes)})

    def handle_data(self, data):
        self.text += data

    def find(self, tag, kind=None):
        found = [each for each in self.elements if each["tag"] == tag]
        return [each for each in found if kind is None or each.get("class") == kind]

    def spectrogram(self):
        data = base64.b64decode(self.find("image")[0]["href"].partition(",")[2])
        return np.array(Image.open(io.BytesIO(data)).convert("L"))


@pytest.fixture
def report(store, tmp_path):
    def make(*arguments, status=0):
        options = "--report", tmp_path / "out.html", "--profiles", store.folder
        events = run_json("replay", *arguments, *options, status=status)
        return Page(tmp_path / "out.html"), events

    return make


def test_a_trip_is_drawn_as_its_events_have_it(report, store, wav, other_sober, impaired):
    path = wav(np.concatenate([other_sober[: 20 * 16000], silence(10), impaired]))
    page, events = report(path)
    assert events == run_json("replay", path, "--profiles", store.folder)
    windows, summary = [each for each in events if each["event"] == "window"], events[-1]
    assert len(windows) >= 15

    places = np.array(
        [[float(dot["cx"]), float(dot["cy"])] for dot in page.find("circle", "score")]
    )
    times = np.array([each["t"] for each in windows])
    np.testing.assert_allclose(places[:, 0], 70 + 860 * times / summary["seconds"], atol=0.1)
    to_y = np.poly1d(np.polyfit([each["score"] for each in windows], places[:, 1], 1))
    assert to_y(1) < to_y(0) - 1  # a higher score is higher on the page
    points = [point.split(",") for point in page.find("polyline")[0]["points"].split()]
    evidence = [each["evidence"] for each in windows]
    np.testing.assert_allclose(np.array(points, float)[:, 1], to_y(evidence), atol=0.2)

    def seconds(kind):
        starts = np.array([float(each["x"]) for each in page.find("rect", kind)])
        return (starts - 70) / 860 * summary["seconds"]

    assert seconds("another-speaker").min() < 3
    assert seconds("scored").min() > 27
    alarm = next(each for each in events if each.get("state") == "alarm")
    assert seconds("alarm") == pytest.approx([alarm["t"]], abs=0.1)
    assert re.search(r"another speaker ?\d windows", page.text)
    assert re.search(r"Time taken to speak \+\d\d% \w+ the range of -\d\d% to", page.text)
    assert re.search(r"The network's score \+[\d.]+ outside the range", page.text)


def test_a_sober_trip_lies_within_the_range_and_is_not_cleared(report):
    page, _ = report(SOBER_TRIP)
    assert (page.text.count("within the range"), "outside the" in page.text) == (7, False)
    assert "learned intoxication from simulation" in page.text


def test_final_zeros_do_not_date_the_headline(report, wav, sober):
    page, events = report(wav(np.concatenate([sober, silence(30)])))
    *_, baseline, no_audio = (each for each in events if each["event"] == "state")
    assert (baseline["state"], no_audio["state"]) == ("baseline", "unknown")
    assert f"baseline ana: since 0:{int(baseline['t']):02}." in page.text


def test_the_spectrogram_shows_a_tone_where_and_when_it_was(report, wav):
    tone = 0.3 * np.sin(2 * np.pi * 4000 * np.arange(12 * 16000) / 16000)
    picture = report(wav(np.concatenate([hiss(12), tone + hiss(12)])))[0].spectrogram()
    assert picture.shape == (64, 100)  # a column is 0.24 s, which is too coarse for words
    assert picture[:, 75].argmax() == pytest.approx(13, abs=1)  # 4 kHz is at 0.79 of the mel range
    assert picture[13, 51:].min() > picture[13, :48].max() + 100


def test_names_stay_text_and_the_page_needs_nothing_else(report, wav, sober, tmp_path):
    name = '<img src=x onerror="alert(1)">{{ 7 * 7 }}&amp;.wav'
    files = wav(sober[: 20 * 16000], name), wav(silence(0), "empty.wav"), "<script>.wav"
    page, _ = report(*files, IMPAIRED_TRIP, "--expect", "alarm", "--jobs", 2, status=2)
    assert name in page.text
    assert "4 recordings: 2 not met, 1 error, 1 met" in page.text
    assert not {each["tag"] for each in page.elements} & {"img", "script", "link", "audio"}
    addresses = [each[key] for each in page.elements for key in ("href", "src") if key in each]
    assert {address[:6] for address in addresses} == {"#trip-", "data:i"}
    assert stat.S_IMODE((tmp_path / "out.html").stat().st_mode) == 0o600


def test_a_long_trip_makes_a_small_page(report, wav, sober, tmp_path):
    page, _ = report(wav(np.tile(sober, 20)))
    assert page.spectrogram().shape[1] in range(600, 1201)
    assert (tmp_path / "out.html").stat().st_size < 250_000


def test_a_refusal_leaves_the_old_page(tmp_path):
    (tmp_path / "out.html").write_text("old")
    run("replay", SOBER_TRIP, "--driver", "bob", "--report", tmp_path / "out.html", status=2)
    assert (tmp_path / "out.html").read_text() == "old"
