"""Scores that stay current as ratings arrive: in a process, or beside a database."""
