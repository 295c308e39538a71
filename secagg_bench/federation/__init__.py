"""The one loop that plays rounds, and the settings that it follows."""
