"""Plots, and the page that a committee reads."""
