"""The bundled benches: checkout, tickets, extraction and upvote."""
