"""Runs inside the user's program, and writes down what it does. It judges nothing.

It is lent to any Python from 3.10 under another package name. So it needs the standard library
alone, and its imports are relative.
"""
