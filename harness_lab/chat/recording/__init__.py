"""The recording: what `watch`, `hl.watch` and the proxy write, and how it falls into runs."""
