"""Kinds that released checks files hold. They still apply, and are no longer learned."""
