"""What one cell of the grid can measure."""
