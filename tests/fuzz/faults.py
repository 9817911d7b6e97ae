"""Readers with each of the faults that the fuzzer is there to find. Its child process imports them by name."""

import os
import time

from nighttrain.errors import DataError, StageError


def read(folder):
    match (folder / "fault").read_text():
        case "refusal":
            raise DataError("No.")
        case "exception":
            raise KeyError("oops")
        case "status 1":
            raise StageError("It broke down.")
        case "abort":
            os.abort()
        case "loop":
            while True:
                pass
        case "sleep":
            time.sleep(3600)
        case "brief hoard":
            return len(b"x" * 400_000_000)
        case "endless hoard":
            hoard = []
            while True:
                hoard.append(b"x" * 10_000_000)
                time.sleep(0.01)
    return None
