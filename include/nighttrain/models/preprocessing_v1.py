"""Reading format version 1 of preprocessing.json, which held the state of all feature types together."""

from typing import Any


def upgraded(document: dict[str, Any]) -> dict[str, Any]:
    """Give the fields of each encoder, by feature type. Only tables had anything that was learnt from the data."""
    if document["kind"] != "table":
        return {}
    dates = [number for number in document["numbers"] if number["origin"] is not None]
    return {
        "number": {"numbers": [number for number in document["numbers"] if number["origin"] is None]},
        "category": {"vocabularies": document["vocabularies"]},
        "date": {
            "origins": {number["input"]: number["origin"] for number in dates},
            "days": dates,
            "clock_changes": document["clock_changes"],
        },
    }
