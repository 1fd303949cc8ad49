"""The coefficients of inter-rater reliability, and the screening of raters."""
