"""Adversaries and their estimators."""
