"""The logic of `replay --blame`: undo parts of a change, and see whether an incident goes away."""
