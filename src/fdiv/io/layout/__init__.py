"""Which rows of a text file or a sheet are the title, the header, the data and the notes.

The rules here are heuristics. Where they are in doubt, a row that may be data is data, and whatever they leave out is
counted in a note.
"""
