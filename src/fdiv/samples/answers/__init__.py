"""What a comparison answers from: all the rows, two profiles, or profiles and a sample of the rows."""
