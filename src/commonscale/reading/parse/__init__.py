"""The third stage reads the rows, in parallel chunks.

It takes a `Table` and its `Layout`, and gives `coded.CodedRatings`: an entry for each rating, with its value as a
number, its ids as integer codes, and its row number. Long and wide tables look alike from here on. `stage.parse` is the
way in.
"""
