"""Reading the past, and taking it back."""
