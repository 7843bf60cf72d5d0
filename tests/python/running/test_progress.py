import re
import time

import pytest
import tqdm.std

from bitspike._support.progress import progress_bar


@pytest.fixture
def frames(monkeypatch, capsys):
    """What the bar draws for some reports of (second, samples done), on a mock clock."""
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(tqdm.std, "time", lambda: now[0])

    def drawn(total, *reports):
        with progress_bar("running", True, total) as report:
            for now[0], done in reports:
                report(done)
        return [frame.strip() for frame in capsys.readouterr().err.split("\r") if frame.strip()]

    return drawn


def test_work_that_ends_at_its_first_report_has_no_bar(frames):
    assert frames(100, (0.5, 10), (3, 100)) == []


def test_the_first_frame_has_the_rate_and_the_time_since_the_start(frames):
    first, second = frames(100, (0.5, 10), (2, 40), (4, 50))
    assert re.search(r"40/100 \[00:02<00:03, 20.00 samples/s", first)
    assert re.search(r"50/100 \[00:04<00:04, 12.50 samples/s", second)


@pytest.mark.parametrize("total", [0, 100])
def test_no_frame_has_a_question_mark(frames, total):
    drawn = frames(total, (2, 0), (4, 0), (5, 10), (10, 10))
    assert len(drawn) == 4
    assert drawn[1] == "running: [00:04, under 0.25 samples/s]"
    assert "?" not in "".join(drawn)
