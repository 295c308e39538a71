"""Where the clients' updates come from."""
