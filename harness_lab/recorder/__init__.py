"""Reaches into a program that was not edited: its imports, its functions and its HTTP clients."""
