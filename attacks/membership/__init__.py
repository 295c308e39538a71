"""Tests of whether a record that the attacker holds was behind its view. See docs/membership.md."""
