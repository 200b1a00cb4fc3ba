"""APIs that we read but do not write, each put into the terms of its nearest relative."""
