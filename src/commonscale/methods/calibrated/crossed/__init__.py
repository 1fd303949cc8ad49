"""The default method for items that were rated in several contexts. `docs/calibrated.md` has the formulas.

The model is `rating = item + context + output + leniency + noise`, with all five normal. `effects` estimates them and
their variances, `taste` allows for raters who like one item in every context, and `posterior` gives the uncertainty.
"""
