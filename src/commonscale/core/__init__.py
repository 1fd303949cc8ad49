"""Ratings, scales and fits: the data that every other part shares."""
