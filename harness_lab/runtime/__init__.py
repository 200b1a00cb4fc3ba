"""The boundary, the modes and the localizer. Nothing here knows about injection."""
