"""What a fit means: notes, agreement, explanations, chances, comparison and simulation."""
