"""Values as people write them: numbers, dates, words, and the marks for missing."""
