"""Tests of whether a record that she holds was behind her view. See docs/membership.md."""
