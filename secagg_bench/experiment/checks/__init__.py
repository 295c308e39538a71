"""The checks that a cell must survive before its verdict may reassure. See docs/verdicts.md."""
