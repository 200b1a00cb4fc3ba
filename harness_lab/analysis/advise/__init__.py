"""Finds the smallest checks that close a bench's misses, and proves them on other cases."""
