"""Which rows of a text file or a sheet are the title, the header, the data and the notes."""
