"""Searches for a fault that escapes, and writes it down as a pytest case."""
