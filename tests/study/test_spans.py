"""Manifests whose rows are parts of longer recordings."""

import numpy as np
import pytest
import soundfile

from emotide import decode
from emotide.errors import InputError
from emotide_training import corpora, features
from emotide_training.corpora.clip import Span

RATE = 16_000


@pytest.fixture
def listing(tmp_path):
    """Each sample of the left channel is a hundredth of its time, and the right is its negative."""
    ramp = np.arange(70 * RATE) / RATE / 100
    soundfile.write(tmp_path / "talk.wav", np.column_stack([ramp, -ramp]), RATE, "FLOAT")

    def write(*rows):
        lines = ["path;speaker;label;start;end;channel", *(f"talk.wav;P1;sad;{row}" for row in rows)]
        (tmp_path / "list.csv").write_text("\n".join(lines))
        return tmp_path / "list.csv"

    return write


def ends(samples):
    return 100 * samples[[0, -1]]


def test_each_row_gives_its_own_part_from_one_decoding_of_each_channel(listing, monkeypatch):
    opened, blocks = [], decode.blocks
    monkeypatch.setattr(decode, "blocks", lambda *a, **k: opened.append(k) or blocks(*a, **k))
    clips = corpora.load(
        listing("1:02,5;1:05;left", "2;0,9E+01;1", "3;4,5;1", "3;4,5;R", "68;;1", ";2;2", "69;70,2;1")
    )
    expected = [(62.5, 65), (2, 9), (3, 4.5), (-3, -4.5), (68, 70), (0, -2), (69, 70)]
    for _ in ("measured", "cached"):
        np.testing.assert_allclose(features.extract(clips, ends, "ends").values, expected, atol=1e-3)
    assert len(opened) == 2


def test_a_part_that_the_recording_lacks_is_skipped_with_its_cause(listing):
    clips = corpora.load(listing("1;2;1", "1500;2000;1", "60;90;1", "1;2;3", "3;4;3"))
    table = features.extract(clips, ends, "ends")
    assert [clip.span for clip in table.clips] == [Span(1, 1, 2)]
    late, long, *others = (cause for _, cause in table.skipped)
    assert "ends at 70.0 s" in late and late == long
    assert len(others) == 2 and all("channel" in cause for cause in others)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("5;5;", "the end, 5, is not after the start"),
        ("-1;5;", "the start is '-1', and not a time"),
        ("1;nan;", "the end is 'nan', and not a time"),
        ("1,250;1,900;", "may group thousands"),
        ("1;2;0", "count from 1"),
    ],
)
def test_a_bad_time_or_channel_is_refused_with_its_row(listing, row, message):
    with pytest.raises(InputError, match=f"row 2: .*{message}"):
        corpora.load(listing(row))
