"""Operators that damage a step, and the injection that puts one in place of its body."""
