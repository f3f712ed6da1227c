"""The web page in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.service.browser import chromium
from tests.service.conftest import MARKUP, ODD_DOC
from tests.service.server import until

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    with browser.new_context(base_url=server.url, viewport={"width": 1200, "height": 800}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        page.goto("/")
        yield page
        assert faults == []


def ask(page, question):
    expect(page.get_by_role("textbox", name="Question")).to_be_focused()
    page.keyboard.type(question)
    page.keyboard.press("Enter")


def test_from_question_to_cited_page_by_keyboard_alone(page):
    expect(page.get_by_text("What would you like to know?")).to_be_visible()
    ask(page, "What do otters eat?")
    expect(page.locator(".answer")).to_have_text("They eat crabs1, daily.")
    expect(page.locator(".steps li").first).to_contain_text("Find the otters.Searched otters")
    expect(page.locator(".steps img").first).to_have_js_property("naturalWidth", 320)

    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    sheet = page.get_by_role("img", name="Page 2 of River Life")
    fitted = sheet.bounding_box()["width"]
    expect(page.locator(".region")).to_be_visible()
    page.keyboard.press("+")
    assert sheet.bounding_box()["width"] == pytest.approx(1.5 * fitted, rel=0.03)
    for key in ("0", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.get_by_role("img", name="Page 3 of River Life")).to_be_visible()
    expect(page.get_by_role("navigation", name="Neighbouring pages").get_by_role("button")).to_have_count(4)
    page.keyboard.press("t")
    expect(page.locator(".stage")).to_have_text("Herons wade in the shallows.")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Source 1")).to_be_focused()

    page.reload()
    expect(page.locator(".answer")).to_have_text("They eat crabs1, daily.")


def test_research_unfolds_and_can_be_stopped(page, server, reader):
    ask(page, "held")
    expect(page.locator(".steps li")).to_have_count(1)
    expect(page.get_by_role("status")).to_have_text("Reading 1 page…")
    page.get_by_role("button", name="Stop").click()
    until(lambda: server.metric("drpixel_episodes_running") == 0)
    reader.release.set()
    page.get_by_role("button", name="Ask again").click()
    expect(page.locator(".answer")).to_have_text("Late1.")


def test_the_answer_shows_as_it_is_written(page, reader):
    ask(page, "slowly")
    expect(page.locator(".draft")).to_have_text(["They eat crabs [1]", "I see it."])
    reader.release.set()
    expect(page.locator(".answer")).to_have_text("They eat crabs1, and do so daily.")


def test_markup_shows_as_text_everywhere(page):
    ask(page, f"markup {MARKUP}")
    for place in (".episode h2", ".thought >> nth=0", ".action q", ".answer"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    page.get_by_role("link", name="Documents", exact=True).click()
    expect(page.locator(".documents li").first).to_contain_text(MARKUP + ODD_DOC)
    page.get_by_role("link", name=f"Search in {ODD_DOC}").click()
    expect(page.locator("[data-view=search] .scope")).to_contain_text(ODD_DOC)
    page.get_by_role("searchbox").fill("otters")
    page.keyboard.press("Enter")
    page.get_by_role("button", name=f"{ODD_DOC}, page 1").click()
    expect(page.locator("#viewer-title")).to_have_text(MARKUP)
    assert page.locator("b, i, [onerror]").count() == 0


def test_nothing_found_and_failures_are_explained(page):
    ask(page, "unknown")
    expect(page.get_by_text("The answer was not found in the documents.")).to_be_visible()
    ask(page, "outage")
    expect(page.get_by_role("alert")).to_contain_text("no such model")
    page.goto("/#search?q=zebra")
    expect(page.get_by_text("No page matches")).to_be_visible()

    page.context.set_offline(True)
    page.get_by_role("searchbox").fill("herons")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached.")
    page.context.set_offline(False)
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("button", name="river, page 3")).to_be_visible()

    page.route("**/api/documents*", lambda route: route.fulfill(json={"total": 0, "pages": 0, "documents": []}))
    page.get_by_role("link", name="Documents", exact=True).click()
    expect(page.get_by_text("No documents yet")).to_be_visible()


def test_nothing_overflows_a_narrow_screen(page):
    def fits(selector):
        expect(page.locator(selector).first).to_be_visible()
        edges = "[...document.querySelectorAll('body *')].map(element => element.getBoundingClientRect().right)"
        return max(page.evaluate(edges)) <= 340

    page.set_viewport_size({"width": 340, "height": 640})
    ask(page, "markup " + "w" * 80)
    assert fits(".answer")
    page.goto("/#search?q=river")
    assert fits(".large .thumb")
    page.goto("/#documents")
    assert fits(".documents li")
    page.get_by_role("button", name="River Life").click()
    assert fits(".sheet")
