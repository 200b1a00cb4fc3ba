"""The logic of `replay`: what is expected of a command, and how a replay departs from it."""
