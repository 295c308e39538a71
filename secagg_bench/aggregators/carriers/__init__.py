"""How vectors reach the server: in the clear, in the air, or under masks."""
