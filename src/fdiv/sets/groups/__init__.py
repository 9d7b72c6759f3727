"""`group_test`: whether labels go with the sets' laws, and in which rows."""
