"""One file for each way to describe model calls and tool calls in a span's attributes."""
