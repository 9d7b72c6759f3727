"""How much a table of counts differs by chance alone, under each kind of design."""
