"""Chooses who reviews what, in a first round and in later ones."""
