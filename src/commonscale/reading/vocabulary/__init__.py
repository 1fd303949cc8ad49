"""What the words in a table mean, in its headers and in its cells. Several stages need to know."""
