"""Tables that are too large to hold: their stored cells in pieces, and the passes over them."""
