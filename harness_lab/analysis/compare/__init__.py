"""Compares new runs with good ones, and names what changed."""
