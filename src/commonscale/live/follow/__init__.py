"""Keeps a table of scores current beside a site's own table of ratings."""
