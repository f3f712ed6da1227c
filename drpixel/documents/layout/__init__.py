"""Divides a page into regions: passages, tables, figures and equations.

`model` asks PyMuPDF's layout model, and its regions tile the page; they are stored, for the baselines and for
question building. `text_layer` takes a millisecond where that takes half a second, for a reader who is waiting.
"""
