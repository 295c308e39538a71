"""Recovery of table rows."""
