"""The one view of a chat, and the only code that knows the dialect of a provider."""
