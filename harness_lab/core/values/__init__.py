"""Snapshot, compare, describe and address a part of any value."""
