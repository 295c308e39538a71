"""All that was sent in a round. Each kind knows its cost and cuts each adversary's view."""
