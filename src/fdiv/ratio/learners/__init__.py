"""The learners that are offered to the stack. Each gives log p/q up to a constant."""
