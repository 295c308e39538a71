"""Words and sentences from the gradients of a transformer."""
