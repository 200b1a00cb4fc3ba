"""The bundled benches, and finding a bench by its target."""
