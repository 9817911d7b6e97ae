import base64
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
import soxr
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import nighttrain
from nighttrain.features.audio import decoding
from nighttrain.features.audio.decoding import UnreadableAudio, decode, fitted
from nighttrain.features.audio.encoder import Spectrogram
from nighttrain.lite.rewriting import float_ops
from tests.project import Project, command, customers, rows_in, summary_of, text
from tests.signals import PITCHES, encoded, tone, write_sounds

pytestmark = pytest.mark.xdist_group("audio")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sounds"))
    write_sounds(project, 80, export={"quantization": ["float16", "dynamic", "int8", "integer"]})
    for number in range(15):  # A few wrong labels give the report some mistakes to show.
        project.write(f"sounds/low/wrong_{number}.wav", encoded(tone("high", 1000 + number)))
    return project, project.run("--set", "data.split.test=0.3")


def test_one_sound_gets_one_answer_in_every_format_depth_and_rate(released, tmp_path):
    samples = tone("low", 500)
    forms = {
        "a.wav": encoded(samples),
        "b.wav": encoded(samples, subtype="PCM_24"),
        "c.wav": encoded(samples, subtype="FLOAT"),
        "d.wav": encoded(samples * 32768, subtype="FLOAT"),
        "e.WAV": encoded(np.column_stack([samples, samples])),
        "f.flac": encoded(samples, file_format="FLAC"),
        "g.wav": encoded(soxr.resample(samples, 8000, 44_100), 44_100),
        "h.ogg": encoded(samples, file_format="OGG"),
        "i.mp3": encoded(samples, file_format="MP3"),
        "j.wav": encoded(samples / 20),
    }
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content)
    model = nighttrain.Pipeline(released[0].spec_path, store=released[0].location).release()

    lite, keras = (model.predict(tmp_path, runtime=runtime) for runtime in ("tflite", "savedmodel"))

    assert list(lite["prediction"]) == list(keras["prediction"]) == ["low"] * len(forms)
    assert np.ptp(keras["probability"][[0, 1, 2, 4, 5]]) < 0.005


def test_every_variant_passes_and_the_integer_one_has_no_float_op(released):
    _, result = released
    folder = Path(result["stages"]["export"]["path"]) / "tflite"

    assert [variant["problems"] for variant in summary_of(result, "export")["variants"]] == [[]] * 4
    assert float_ops((folder / "integer.tflite").read_bytes()) == []
    assert "CONV_2D" in float_ops((folder / "int8.tflite").read_bytes())


def test_the_report_plays_and_draws_the_mistakes_and_tensorboard_has_sounds(released):
    project, result = released
    mistake = summary_of(result, "evaluate")["mistakes"][0]

    samples, rate = soundfile.read(io.BytesIO(base64.b64decode(mistake["sound"])))

    assert np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples) == pytest.approx(PITCHES["high"], rel=0.25)
    assert mistake["picture"]
    assert "<audio controls" in Path(result["report"]).read_text()
    (logs,) = project.folder.glob("store/churn/tensorboard/*/train")
    assert "inputs" in EventAccumulator(str(logs)).Reload().PluginTagToContent("audio")


def test_predict_slides_over_a_long_recording_and_explains_a_damaged_file(released, tmp_path):
    project = released[0].copy_to(tmp_path / "copy")
    project.write("new/a.wav", encoded(np.concatenate([tone("low", seconds=1), tone("high", seconds=1)])))
    project.write("new/b.wav", encoded(tone("low"))[:30])
    project.write("new/c.wav", encoded(tone("low")))

    *pieces, damaged, clip = project.predict("new")

    assert [float(row["start"]) for row in pieces] == [0.125 * step for step in range(15)]
    assert (pieces[3]["prediction"], pieces[11]["prediction"], pieces[-1]["end"]) == ("low", "high", "2.0")
    assert "b.wav: expected a sound, and it is damaged" in damaged["error"]
    assert (clip["audio"].endswith("c.wav"), clip["prediction"], clip["end"]) == (True, "low", "0.24")


def test_later_nights_keep_the_rate_and_the_length_until_the_spec_asks(released, tmp_path):
    project = released[0].copy_to(tmp_path / "copy")
    project.write_spec({"source": "sounds", "label": None}, train={"epochs": 1})
    for kind in PITCHES:
        for number in range(100):
            project.write(f"sounds/{kind}/new_{number}.flac", encoded(tone(kind, number, 16_000, 0.6), 16_000, "FLAC"))

    kept = project.run("--force")
    changed = project.run("--force", "--set", "data.sample_rate=4000", "--set", "data.clip_seconds=0.5")

    assert '"audio sample rate" has drifted' in text(kept)
    assert (kept["contract"], changed["contract"]) == (1, 2)
    assert "as mono sound at 4,000 Hz instead of mono sound at 8,000 Hz" in text(changed)


def test_unreadable_clips_are_skipped_with_reasons_and_silent_ones_are_kept(project):
    write_sounds(project, 100)
    odd = {
        "empty.wav": b"",
        "none.wav": encoded(np.zeros(0)),
        "nan.wav": encoded(np.full(99, np.nan), subtype="FLOAT"),
        "phone.m4a": b"\0\0\0 ftypM4A ",
        "silent.wav": encoded(np.zeros(999)),
        "cover.png": b"not a sound",
    }
    for name, content in odd.items():
        project.write(f"sounds/low/{name}", content)

    examples = project.ingest()

    reasons = [
        line.partition("a sound, and ")[2] for line in (examples.folder / "skipped.txt").read_text().splitlines()
    ]
    assert [reason.split(" (")[0] for reason in reasons] == [
        *("it is empty.", "it is damaged", "it has no samples.", "it is not WAV, FLAC, OGG, MP3 or AIFF.")
    ]
    assert odd["silent.wav"] in [row["audio"] for row in rows_in(examples)]


def test_a_sound_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(decoding, "MOST_SECONDS", 2)

    with pytest.raises(UnreadableAudio, match="more than 2 seconds"):
        decode(encoded(np.zeros(30_000), file_format="FLAC"), 8000)


@pytest.mark.parametrize("form", ["paths", "ids", "bytes"])
def test_a_table_may_name_the_files_or_hold_them(project, form):
    kinds = ["low", "high"] * 30
    contents = [encoded(tone(kind, number)) for number, kind in enumerate(kinds)]
    for number, content in enumerate(contents):
        project.write(f"clips/fold{number % 3}/take{number}.wav", content)
    cells = {
        "paths": [f"take{number}.wav" for number in range(60)],
        "ids": [f"take{number}" for number in range(60)],
        "bytes": [{"bytes": content, "path": "elsewhere.wav"} for content in contents],
    }
    pq.write_table(pa.table({"file": cells[form], "pitch": kinds}), project.folder / "data.parquet")
    project.write_spec({"source": "data.parquet", "label": "pitch"})

    stored = {row["audio"]: row["pitch"] for row in rows_in(project.ingest())}

    assert stored == dict(zip(contents, kinds, strict=True))


def test_a_table_that_only_mentions_recordings_stays_a_table(project):
    project.write("data.csv", customers(300).assign(call=[f"{number % 5}.wav" for number in range(300)]))
    project.write_spec()
    project.run()
    for number in range(5):
        project.write(f"{number}.wav", encoded(tone("low")))

    summary = project.ingest("2030-01-01").summary

    assert summary.columns.column("call").type == "category"
    assert "name their folder in data.audio" in " ".join(summary.warnings)


def test_a_glob_holds_out_some_files_of_each_class_folder(project):
    write_sounds(project, 30)
    project.write_spec({"source": "sounds", "label": None, "test_source": "sounds/*/00?.wav"})

    rows = project.ingest().summary.rows

    assert (rows["test"], rows["train"] + rows["validation"]) == (20, 40)


def test_init_check_and_preview_know_audio(project):
    write_sounds(project)
    project.spec_path.unlink()

    assert command("init", project.folder / "sounds", "--output", project.spec_path).status == 0
    assert "100 sounds" in project("check").out
    assert command("preview", project.folder / "sounds", "--json").json["rows"][0]["audio"] == "0.24 s, 8000 Hz, mono"
    assert "flip in train.augment is for images" in project("check", "--set", "train.augment=[flip]").err


def test_a_short_sound_is_centred_and_of_a_long_one_the_event_is_kept():
    recording = np.zeros(5000, np.float32)
    recording[3000:3100] = 1

    assert fitted(np.ones(2), 6).tolist() == [0, 0, 1, 1, 0, 0]
    assert np.flatnonzero(fitted(recording, 1000)).mean() == pytest.approx(500, abs=15)


def test_the_spectrogram_is_close_to_a_logarithm_at_any_volume():
    loud_then_quiet = np.concatenate([tone("high", seconds=1), tone("high", seconds=1) / 10])
    clips = np.array([loud_then_quiet * gain for gain in (1, 0.3, 0.03)], np.float32)

    levels = Spectrogram(8000)(clips).numpy().max(axis=2)

    np.testing.assert_allclose(levels[:, :95].max(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(45 * (1 - levels[:, 105:].max(axis=1)), 20, atol=2.5)


def test_a_frame_of_paths_is_predicted_row_for_row(released):
    project, _ = released
    paths = pd.DataFrame({"clip": [str(project.folder / "sounds/low/001.wav")]}, index=["first"])

    answers = nighttrain.Pipeline(project.spec_path, store=project.location).release().predict(paths)

    assert answers["prediction"].to_dict() == {"first": "low"}
