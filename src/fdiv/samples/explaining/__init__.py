"""Where two samples differ: in which columns, and in which rows."""
