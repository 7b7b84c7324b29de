"""Records other people's programs, and checks the results with no knowledge of them."""
