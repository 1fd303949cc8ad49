"""The second stage decides what each column means.

It takes a `Table`, of which it sees only the headers and the sample, and gives a `roles.Layout`: the columns of ids and
of ratings, and whether the table is long or wide. Where that is in doubt it raises an error that asks.
`columns.find_layout` is the way in.
"""
