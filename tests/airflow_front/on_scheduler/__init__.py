"""Tests on a real Airflow. They form a package, so that the Airflow they share is stopped after the last of them."""
