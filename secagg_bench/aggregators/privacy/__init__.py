"""What a scheme promises, and the noise and accounting behind a promised ε."""
