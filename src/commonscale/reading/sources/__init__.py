"""The first stage opens a source.

It takes a path, a URL, a frame or a matrix, and gives a `table.Table`: the headers, a sample of each column, and a way
to read any columns in chunks. All that depends on the format ends here. `dispatch.open_table` is the way in.
"""
