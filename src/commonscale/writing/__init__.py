"""Writes tables to files, and hands them back as frames of the caller's library."""
