"""Specs for the public tables on which the default model is measured. No column is typed by hand."""

from pathlib import Path
from typing import Any

from benchmarks import datasets

# For each table: its file, its task, its label, and the columns that are ids or that give the label away.
_TABLES = {
    "attrition": ("tables/attrition.csv", "classification", "Attrition", ["rownames"]),
    "cells": ("tables/cells.csv", "classification", "class", ["rownames", "case"]),
    "concrete": ("tables/concrete.csv", "regression", "compressive_strength", ["rownames"]),
    "cps1988": ("tables/cps1988.csv", "regression", "wage", ["rownames"]),
    "lending_club": ("tables/lending_club.csv", "classification", "Class", ["rownames"]),
    "mlc_churn": ("tables/mlc_churn.csv", "classification", "churn", ["rownames"]),
    "sacramento": ("tables/sacramento.csv", "regression", "price", ["rownames"]),
    "saratogahouses": ("tables/saratogahouses.csv", "regression", "price", ["rownames"]),
    "red_wine": ("wine_quality/winequality-red.csv", "regression", "quality", []),
    "white_wine": ("wine_quality/winequality-white.csv", "regression", "quality", []),
    "titanic": ("titanic/titanic.csv", "classification", "Survived", ["PassengerId", "Name", "Ticket", "Cabin"]),
    "seattle_weather": ("seattle_weather/seattle-weather.csv", "classification", "weather", []),
    "chicago_taxi": ("chicago_taxi/data.csv", "regression", "tips", []),
}


def public_tables(data: Path) -> list[dict[str, Any]]:
    specs = [
        {"name": name, "task": task, "data": {"source": str(data / file), "label": label, "drop": drop}}
        for name, (file, task, label, drop) in _TABLES.items()
    ]
    return [*specs, datasets.adult(data), datasets.bike_sharing(data)]
