"""Mines checks from the traces of healthy runs."""
