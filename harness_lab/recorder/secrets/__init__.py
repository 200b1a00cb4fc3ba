"""Recognizes secrets, and keeps them out of every file and message."""
