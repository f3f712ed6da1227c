import json

import numpy as np
import pymupdf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from drpixel.config.corpus import RenderSettings
from drpixel.documents.formats import open_document
from drpixel.documents.records import BrokenFile
from drpixel.models.images import decode, fit
from tests.library import Library
from tests.pdfs import write_pdf

SETTINGS = RenderSettings()


def draw(path, page=1):
    return open_document(str(path)).draw(page, SETTINGS)


def photograph(text, tmp_path):
    return decode(draw(write_pdf(tmp_path / "original.pdf", [text])).image)


@pytest.mark.slow
def test_awkward_files_get_their_verdicts(test_data, tmp_path, ray_cluster, caplog):
    caplog.set_level("WARNING")
    library = Library(test_data / "awkward", tmp_path / "corpus")
    report = library.ingest("render.ocr=false")
    verdicts = [json.loads(line) for line in (library.folder / "expected.jsonl").read_text().splitlines()]
    assert {failure.source for failure in report.failed} == {
        str(library.folder / row["file"]) for row in verdicts if row["expect"] == "refuse"
    }
    assert {row["doc"] + ".pdf": row["pages"] for row in library.corpus.status()["contents"]} == {
        row["file"]: row["pages"] for row in verdicts if row["expect"] == "ingest"
    }
    sizes = [decode(image).size for *_, image in library.stored()]
    assert all(width * height <= SETTINGS.max_pixels and min(width, height) >= 64 for width, height in sizes)
    assert [line.split()[0] for line in caplog.messages if "XFA" in line] == [f"{library.folder}/xfa-stub.pdf"]


@pytest.mark.parametrize("name", ["scan-ccitt", "rotated-skewed-scan", "text-as-curves", "poster-userunit"])
def test_real_pages_without_text_are_sent_to_ocr(test_data, name):
    assert draw(test_data / "awkward" / f"{name}.pdf").needs_ocr


def test_real_pages_have_the_pixels_that_pymupdf_renders(test_data):
    path = test_data / "papers" / "1.pdf"
    for page in pymupdf.open(path):
        drawn = draw(path, page.number + 1)
        assert decode(drawn.image).tobytes() == page.get_pixmap(dpi=150).samples
        assert not drawn.needs_ocr
    assert draw(path).title == "Can Generative LLMs Create Query Variants for Test Collections?"


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_cropped_and_turned_page_has_its_text_boxes_and_zoom_where_the_ink_is(tmp_path, rotation):
    with pymupdf.open() as pdf:
        page = pdf.new_page(width=600, height=600)
        page.insert_text((130, 140), "Inside the crop", fontsize=14)
        page.insert_text((10, 20), "Outside")
        page.set_cropbox((100, 100, 388, 244))
        page.set_rotation(rotation)
        pdf.save(tmp_path / "turned.pdf")
    drawn = draw(tmp_path / "turned.pdf")
    image = decode(drawn.image)
    assert image.size == ((300, 600) if rotation % 180 else (600, 300))
    [block] = drawn.blocks
    assert block.text == "Inside the crop"
    rows, columns = np.nonzero(np.asarray(image)[:, :, 0] < 128)
    ink = np.array([columns.min(), rows.min(), columns.max(), rows.max()]) / (image.size * 2)
    assert block.box == pytest.approx(ink, abs=0.05)
    zoomed = decode(open_document(str(tmp_path / "turned.pdf")).region(1, block.box, 10**6))
    assert (np.asarray(zoomed)[:, :, 0] < 128).sum() == pytest.approx(16 * len(rows), rel=0.2)


def test_form_values_and_annotations_are_drawn_and_read(tmp_path):
    with pymupdf.open() as pdf:
        page, field = pdf.new_page(width=300, height=200), pymupdf.Widget()
        field.field_type, field.field_name, field.field_value = pymupdf.PDF_WIDGET_TYPE_TEXT, "city", "Reykjavik"
        field.rect = pymupdf.Rect(20, 20, 200, 50)
        page.add_widget(field)
        page.add_freetext_annot((20, 100, 200, 150), "Check this", fill_color=(1, 0, 0))
        pdf.save(tmp_path / "form.pdf")
    drawn = draw(tmp_path / "form.pdf")
    assert {block.text for block in drawn.blocks} == {"Reykjavik", "Check this"}
    assert decode(drawn.image).getpixel((380, 290)) == (255, 0, 0)


def test_scans_are_documents_and_are_read_by_ocr(library, tmp_path):
    library.folder.mkdir()
    first, second = photograph("The walrus census", tmp_path), photograph("The penguin census", tmp_path)
    first.convert("1", dither=None).save(library.folder / "fax.TIFF", save_all=True, append_images=[second])
    turned = Image.Exif()
    turned[0x0112] = 6
    second.rotate(90, expand=True).save(library.folder / "phone.jpg", exif=turned)
    Image.fromarray(np.asarray(first)[:, :, 0].astype(np.uint16) * 200 + 5000).save(library.folder / "deep.png")
    with pymupdf.open() as pdf:
        page = pdf.new_page(width=420, height=300)
        page.insert_image(page.rect, stream=draw(write_pdf(tmp_path / "x.pdf", ["The narwhal census"])).image)
        page.insert_text((20, 280), "Downloaded from the library on Monday")
        pdf.save(library.folder / "stamped.pdf")
    assert library.ingest().pages == 5
    assert sorted(library.found("walrus")) == [("deep", 1), ("fax", 1)]
    assert sorted(library.found("penguin")) == [("fax", 2), ("phone", 1)]
    assert library.found("narwhal") == [("stamped", 1)]
    assert decode(library.searcher().page("phone", 1).image).size == second.size


@pytest.mark.parametrize("text", ["", "Hi", "A short slide with only this line"])
def test_a_page_whose_ink_is_all_text_needs_no_ocr(tmp_path, text):
    assert not draw(write_pdf(tmp_path / "short.pdf", [text])).needs_ocr


def test_a_pdf_that_opens_with_no_pages_is_broken(tmp_path):
    (tmp_path / "none.pdf").write_bytes(
        b"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[]/Count 0>>endobj\n"
        b"trailer<</Root 1 0 R>>\n%%EOF"
    )
    with pytest.raises(BrokenFile, match="no pages"):
        open_document(str(tmp_path / "none.pdf"))


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_download_cut_anywhere_is_refused_though_mupdf_would_open_it(tmp_path, share):
    whole = write_pdf(tmp_path / "cut.pdf", [f"Page {number}" for number in range(30)]).read_bytes()
    (tmp_path / "cut.pdf").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(BrokenFile, match="truncated"):
        open_document(str(tmp_path / "cut.pdf"))


def test_the_paper_profile_stops_at_the_references(tmp_path):
    path = write_pdf(tmp_path / "a.pdf", ["See the references below.", "End.\n7 References\n[1] A", "Appendix"])
    assert open_document(str(path)).outline(RenderSettings(stop_at_references=True)).pages == 2
    assert open_document(str(path)).outline(SETTINGS).pages == 3


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 3000), st.integers(1, 600))
def test_any_picture_is_fitted_to_what_a_model_takes_once_and_for_all(width, height):
    fitted = fit(Image.new("L", (width, height)), 300_000)
    assert fitted.width * fitted.height <= 300_000 and min(fitted.size) >= 64
    assert fit(fitted, 300_000).size == fitted.size
