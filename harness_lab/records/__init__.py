"""What a run leaves behind: the trace, the diagnosis, and the shapes of chat messages."""
