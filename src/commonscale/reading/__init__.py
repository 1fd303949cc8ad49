"""Turns a file, a frame, a matrix or a database into ratings that are ready to score.

Each folder is a stage, and imports only the stages before it:

    sources -> layout -> parse -> clean -> pack

`pipeline` runs them on one machine, and `spark` runs the same stages on a cluster. `options`, `vocabulary` and
`wording` lie below them all. Rows travel in chunks until they are packed into shards.
"""
