"""What Airflow lists of Nighttrain as a provider. It is here so that listing providers imports no operator."""

from typing import Any


def provider_info() -> dict[str, Any]:
    links = ("ReportLink", "TensorBoardLink", "VertexJobLink")
    tensorboard = {
        "description": "Where the TensorBoard button of a train task leads.",
        "type": "string",
        "default": "http://127.0.0.1:6006",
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
                "options": {"tensorboard_url": tensorboard},
            }
        },
    }
