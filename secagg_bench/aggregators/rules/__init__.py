"""How the server makes one estimate of the means that it receives."""
