"""Recordings to sets."""

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.signal import lfilter

import fdiv
from fdiv.cli import main
from fdiv.sets.scoring import clustering_error


@pytest.fixture
def soundfile():
    pytest.importorskip("librosa")
    return pytest.importorskip("soundfile")


def voice(r, pitch, rate, seconds=0.6):
    time = np.arange(int(seconds * rate)) / rate
    phase = 2 * np.pi * pitch * r.uniform(0.99, 1.01) * (time + 0.001 * np.sin(2 * np.pi * r.uniform(4, 6) * time))
    return sum(np.sin(k * phase) / k for k in range(1, 3800 // pitch)) / 4 + 0.003 * r.normal(size=len(time))


def test_autoregressive_features_recover_a_known_process(r):
    matrices, mean, mixing = 0.12 * r.normal(size=(3, 6, 6)), r.normal(size=6), 0.4 * r.normal(size=(6, 6))
    series = r.normal(size=(60_000, 6)) @ mixing.T + mean
    for t in range(3, len(series)):
        series[t] += matrices[0] @ series[t - 1] + matrices[1] @ series[t - 2] + matrices[2] @ series[t - 3]
    (features,) = fdiv.audio.autoregressive_features(series, window=len(series))
    expected = np.r_[matrices.ravel(), mean, (mixing @ mixing.T)[np.triu_indices(6)]]
    np.testing.assert_allclose(features, expected, atol=0.08)


def test_windows_follow_a_process_that_changes(r):
    series = np.concatenate([lfilter([1], [1, -a], r.normal(size=4000)) for a in (0.8, -0.5)])[:, None]
    features = fdiv.audio.autoregressive_features(series, lags=1, window=2000, hop=2000)
    np.testing.assert_allclose(features, [[0.8, 0, 1]] * 2 + [[-0.5, 0, 1]] * 2, atol=0.08)
    with pytest.raises(ValueError, match="fewer than one window"):
        fdiv.audio.autoregressive_features(series[:50])


def test_clusters_follow_the_voice_not_the_format_rate_channels_or_level(soundfile, tmp_path, r):
    forms = [("wav", 8000, [1]), ("FLAC", 44100, [1, 1]), ("ogg", 22050, [0, 0.1]), ("mp3", 48000, [1, -1])]
    for pitch in (110, 160, 230):
        for suffix, rate, gains in forms:
            padded = np.r_[np.zeros(rate // 4 * (rate == 44100)), voice(r, pitch, rate)]
            soundfile.write(tmp_path / f"{pitch}-{rate}.{suffix}", np.outer(padded, gains), rate)
    (tmp_path / "notes.txt").write_text("Recorded indoors.")
    sets = fdiv.audio.load(tmp_path)
    assert clustering_error([name[:3] for name in sets], fdiv.SetClustering(3, method="knn").fit_predict(sets)) == 0
    arguments = ["cluster", str(tmp_path), "-k", "3", "--label-pattern", r"(\d+)-"]
    output = " ".join(CliRunner().invoke(main, arguments).stdout.split())
    assert "60 MFCCs, at 8,000 Hz; left out 'notes.txt'" in output
    assert "Misassigned: 0 of 12" in output


def test_long_recordings_give_the_papers_features(soundfile, tmp_path, r):
    soundfile.write(tmp_path / "long.wav", 0.1 * r.normal(size=8000 * 35), 8000)
    assert fdiv.audio.load(tmp_path)["long"].shape == (33, 135)
    assert fdiv.audio.load(tmp_path / "long.wav", features="mfcc")["long"].shape == (1000, 60)


def test_every_bad_file_is_named(soundfile, tmp_path, r):
    soundfile.write(tmp_path / "good.wav", voice(r, 110, 8000), 8000)
    soundfile.write(tmp_path / "quiet.wav", np.full(8000, 0.2), 8000)
    soundfile.write(tmp_path / "click.wav", voice(r, 110, 8000, 0.02), 8000)
    (tmp_path / "broken.ogg").write_bytes(b"not audio")
    with pytest.raises(ValueError, match=r"broken.ogg cannot be read.*click.wav is too short.*quiet.wav is silent"):
        fdiv.audio.load(tmp_path)
    with pytest.warns(fdiv.FdivWarning, match="Left out") as caught:
        assert list(fdiv.audio.load(tmp_path, skip_bad=True)) == ["good"]
    assert len(caught) == 3
    with pytest.raises(ValueError, match=r"good\.wav is too short"):
        fdiv.audio.load(tmp_path / "good.wav", features="autoregressive")


def test_a_skipped_file_changes_nothing(soundfile, tmp_path, r):
    soundfile.write(tmp_path / "good.wav", 0.1 * r.normal(size=16_000 * 30), 16_000)
    expected = fdiv.audio.load(tmp_path)
    soundfile.write(tmp_path / "quiet.wav", np.zeros(8000), 8000)
    with pytest.warns(fdiv.FdivWarning, match="is silent"):
        np.testing.assert_equal(fdiv.audio.load(tmp_path, skip_bad=True), expected)


def test_recordings_of_one_source_are_alike(soundfile, tmp_path, r):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        for take in range(4):
            soundfile.write(tmp_path / folder / f"{take}.wav", 0.1 * r.normal(size=16_000), 8000)
    matrix = fdiv.pairwise(fdiv.audio.load(sorted(tmp_path.iterdir())), divergence="js")
    assert matrix.shape == (8, 8)
    assert matrix.mean() < 0.1
