"""Registers the plugin when this folder is copied into an Airflow. An installed package uses its entry point."""

from importlib.metadata import entry_points

if not entry_points(group="airflow.plugins", name="nighttrain"):
    from nighttrain_airflow.plugin import NighttrainPlugin  # noqa: F401
