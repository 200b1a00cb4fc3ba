"""Readers of the logs that other tools write."""
