"""Nighttrain's Airflow provider metadata. It lives here so that listing the providers imports no operator."""

from typing import Any


def provider_info() -> dict[str, Any]:
    links = ("ReportLink", "TensorBoardLink", "VertexJobLink")
    tensorboard = {
        "description": "The URL that the TensorBoard button of a train task opens. If it is empty, there is no link.",
        "type": "string",
        "default": "http://127.0.0.1:6006",
        "version_added": None,
        "example": None,
    }
    preload = {
        "description": "Whether the scheduler imports Nighttrain and TensorFlow once, for the LocalExecutor's tasks.",
        "type": "boolean",
        "default": "False",
        "version_added": None,
        "example": None,
    }
    return {
        "package-name": "nighttrain",
        "name": "Nighttrain",
        "description": "Retrain TensorFlow models every night, and ship only what has been shown to work.",
        "extra-links": [f"nighttrain_airflow.links.{name}" for name in links],
        "config": {
            "nighttrain": {
                "description": "Retrain TensorFlow models every night, and ship only what has been shown to work.",
                "options": {"tensorboard_url": tensorboard, "preload": preload},
            }
        },
    }
