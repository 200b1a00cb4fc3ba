"""What a cached reply or a journal rests on, so that neither is used after that has changed."""
