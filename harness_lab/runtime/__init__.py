"""The boundary, the modes, replay and the ranking. Nothing here knows about injection."""
