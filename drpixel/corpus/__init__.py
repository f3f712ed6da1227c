"""The Lance tables of a corpus: its catalog, and how they are written, read and tidied."""
