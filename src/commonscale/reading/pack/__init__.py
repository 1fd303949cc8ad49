"""The last stage packs rows into shards of whole raters.

It takes the clean `CodedRatings` of one group, and gives `core.ratings.Ratings`, with criteria averaged, repeated
ratings merged, and items and raters with too few ratings left out. `assembly.pack` is the way in.
"""
