"""Maps from typed rows to the features that learners and tests work on."""
