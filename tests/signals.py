"""Made-up sounds and sensor readings."""

import io

import numpy as np
import pandas as pd
import soundfile

PITCHES = {"low": 400, "high": 1500}
WINDOWS = {"recording": "session", "time": "seconds", "length": 32}


def tone(kind, seed=0, rate=8000, seconds=0.24):
    random, times = np.random.default_rng(seed), np.arange(int(rate * seconds)) / rate
    wave = random.uniform(0.1, 0.5) * np.sin(2 * np.pi * PITCHES[kind] * random.uniform(0.8, 1.2) * times)
    return wave * np.hanning(len(times)) + random.normal(0, 0.001, len(times))


def encoded(samples, rate=8000, file_format="WAV", subtype=None):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, subtype, format=file_format)
    return buffer.getvalue()


def write_sounds(project, each=50, under="sounds", **sections):
    for kind in PITCHES:
        for number in range(each):
            project.write(f"{under}/{kind}/{number:03d}.wav", encoded(tone(kind, number)))
    project.write_spec({"source": "sounds", "label": None}, **sections)


def readings(sessions=range(40), hertz=50, seconds=3.2):
    """In each session a phone is shaken slowly or fast, and its pressure is far from zero."""
    parts = []
    for session in sessions:
        random, times = np.random.default_rng(session), np.arange(round(seconds * hertz)) / hertz
        pace = 6 if session % 2 else 2
        phase = 2 * np.pi * pace * times + random.uniform(0, 7)
        channels = {"x": np.sin(phase) + random.normal(0, 0.05, len(times)), "pressure": 1013 + np.cos(phase) / 2}
        described = {"session": session, "seconds": times, "activity": "fast" if session % 2 else "slow"}
        parts.append(pd.DataFrame(described | channels).round(4))
    return pd.concat(parts, ignore_index=True)


def write_readings(project, rows=None, data=None, **sections):
    project.write("data.csv", readings() if rows is None else rows)
    project.write_spec({"label": "activity", "windows": WINDOWS, "split": {"test": 0.2}} | (data or {}), **sections)
