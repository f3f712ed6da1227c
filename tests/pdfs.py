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


def write_endless_pdf(path):
    """Valid and tiny, but each of 40 forms draws the next one twice."""
    with pymupdf.open() as pdf:
        page, inner = pdf.new_page(), None
        for _ in range(40):
            form = pdf.get_new_xref()
            resources = f"/Resources<</XObject<</F {inner} 0 R>>>>" if inner else ""
            pdf.update_object(form, f"<</Type/XObject/Subtype/Form/BBox[0 0 9 9]{resources}>>")
            pdf.update_stream(form, b"/F Do /F Do" if inner else b"q Q")
            inner = form
        contents = pdf.get_new_xref()
        pdf.update_object(contents, "<<>>")
        pdf.update_stream(contents, b"/F Do")
        pdf.xref_set_key(page.xref, "Resources", f"<</XObject<</F {inner} 0 R>>>>")
        page.set_contents(contents)
        pdf.save(path)
    return path


def write_numbered(folder, documents, pages):
    """Each page has the word "common", and a word that only its own document has."""
    for number in range(documents):
        texts = [f"A common page, number {page + 1}, of report{number}x." for page in range(pages)]
        write_pdf(folder / f"report{number}.pdf", texts)
    return folder
