"""Turns a file into pages: formats, rendering, text, OCR and layout. It knows neither Lance nor Ray."""
