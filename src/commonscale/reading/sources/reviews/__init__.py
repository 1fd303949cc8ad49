"""Reads the workbooks that `plan` writes.

`sheets` finds the reviews in one file, `copies` merges those that several files hold, `rosters` joins what the files
remember, and `table` gives it all to the next stage as a table with a row for each review.
"""
