"""Finds the smallest checks that close a bench's misses, and tries them on other cases."""
