"""Small real PDFs for tests."""

import pymupdf


def write_pdf(path, pages, title=""):
    """One page for each text. The same arguments give the same bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with pymupdf.open() as pdf:
        for text in pages:
            page = pdf.new_page(width=420, height=300)
            assert page.insert_textbox((30, 30, 390, 280), text, fontsize=14 if len(text) < 600 else 7) >= 0
        pdf.set_metadata({"title": title})
        pdf.save(path, no_new_id=True)
    return path
