"""What a profile counts, which is settled on a sample and then holds for any rows."""
