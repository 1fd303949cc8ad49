"""The fourth stage judges what can only be judged once all rows are known.

It takes `CodedRatings` and changes them in place: spellings of one id are merged, blank ids and totals are left out,
and ids get the form in which they are reported. It gives notes on that, and refuses outliers. `stage.clean` and
`outliers.check_ratings` are the ways in.
"""
