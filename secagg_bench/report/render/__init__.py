"""Turns a document into HTML, Markdown, figures and tables."""
