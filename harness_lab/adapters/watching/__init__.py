"""Watches a program that was not edited. It only reports: nothing here raises or changes a byte."""
