"""The schemes."""
