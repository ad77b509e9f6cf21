"""The pages in Chromium, from a real server."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from knowledge_pipeline.actions import manage
from knowledge_pipeline.memory.notes import Kind, SuggestedAction
from knowledge_pipeline.recall.index import index_missing
from knowledge_pipeline_tests.homes import ANALYST, STEWARD, put
from knowledge_pipeline_tests.programs import program
from knowledge_pipeline_tests.serving import key_of, served
from knowledge_pipeline_tests.web.visits import link

pytestmark = pytest.mark.slow
MARKUP = """</textarea>"'><img src=x onerror="document.title='run'"><script>document.title='run'</script>{{ 7*7 }}"""


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def browse(home, chromium):
    """Opens a signed-in tab. It must log no error, and ask nothing of any other address."""

    @contextmanager
    def opened(**options):
        with served(home) as url, chromium.new_context(base_url=url, **options) as context:
            page, problems = context.new_page(), []
            page.on("console", lambda message: message.type == "error" and problems.append(message.text))
            page.on("pageerror", problems.append)
            page.on("request", lambda request: request.url.startswith(url) or problems.append(request.url))
            page.goto(link(home.runtime()))
            yield page
            assert problems == []

    return opened


def insights(runtime, count):
    return [put(runtime, f"Insight number {number}.", kind=Kind.INSIGHT).id for number in range(count)]


def decide(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)
    return page.get_by_role("status").inner_text()


def test_the_queue_is_worked_through_by_keyboard(runtime, browse):
    first, second, third, fourth, fifth = insights(runtime, 5)
    with browse() as page:
        page.keyboard.press("j")
        assert decide(page, "a") == f"Approved note {second}."

        page.keyboard.press("n")
        page.keyboard.type("a rare error")  # holds the keys that decide
        page.keyboard.press("Enter")
        page.keyboard.press("Escape")
        assert decide(page, "r") == f"Rejected note {third}."

        for key in ("Control+a", "A", "x", "k", "x"):
            page.keyboard.press(key)
        assert decide(page, "A") == f"Approved notes {first}, {fourth}."
        assert decide(page, "r") == f"Rejected note {fifth}."
        expect(page.get_by_text("The queue is empty")).to_be_visible()
    assert manage.note_history(runtime, runtime.caller(STEWARD, "admin"), third).events[-1].reason == "a rare error"


def test_a_held_key_decides_one_note(runtime, browse):
    insights(runtime, 3)
    with browse() as page:
        with page.expect_navigation():
            page.keyboard.down("a")
        page.keyboard.down("a")  # the second `down` is a repeat
        page.keyboard.up("a")
        decide(page, "r")
        expect(page.get_by_role("article")).to_have_count(1)


@pytest.mark.parametrize("scripts", [True, False])
def test_an_insight_goes_from_the_queue_to_a_changeset_and_back(runtime, browse, scripts):
    old = put(runtime, "Amounts are in dollars.", "orders.amount", reviewed=True)
    put(runtime, "Amounts are in cents.", "orders.amount", kind=Kind.INSIGHT)
    with browse(java_script_enabled=scripts) as page:
        page.get_by_label("Review note", exact=True).press("Enter")
        page.get_by_role("button", name=f"Approve and retire #{old.id}").click()
        expect(page.get_by_role("status")).to_contain_text(f"Superseded note {old.id}.")

        page.get_by_role("link", name="Proposals").click()
        expect(page.locator("ins")).to_contain_text("Amounts are in cents.")
        page.get_by_role("button", name="Apply").click()
        expect(page.get_by_role("status")).to_contain_text("Changeset 1 is applied.")

        page.get_by_role("link", name="Changesets").click()
        page.get_by_text("Roll back…").click()
        page.get_by_role("button", name="Roll back").click()
        expect(page.get_by_role("status")).to_contain_text("Changeset 1 is rolled back.")


def test_an_analyst_signs_in_with_a_key_and_edits_their_note(home, runtime, browse):
    put(runtime, "Amounts are in dollars.", "orders.amount")
    with browse() as page:
        page.get_by_role("button", name="Sign out").click()
        page.get_by_label("API key").fill(key_of(home, ANALYST))
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("link", name="Edit").click()
        page.get_by_label("Text").fill("Amounts are in cents.\nDivide by 100.")
        page.get_by_role("button", name="Save a new version").click()

        expect(page.locator("del")).to_have_text("dollars.")
        page.get_by_role("link", name="My Knowledge").click()
        expect(page.locator("article .text")).to_have_text("Amounts are in cents. Divide by 100.")


def test_markup_and_long_words_stay_text_within_a_phones_width(home, runtime, browse):
    table = "<b onclick=x>t</b> & #1?"
    home.database("shop", f'CREATE TABLE "{table}" (c TEXT)')
    actions = (SuggestedAction(action_type="update_description", detail=MARKUP),)
    fields = {"kind": Kind.INSIGHT, "owner": STEWARD, "suggested_actions": actions, "check_sql": MARKUP}
    waiting, _, applied = (put(runtime, MARKUP + "w" * (300 + n), table, reviewed=n > 0, **fields) for n in range(3))
    index_missing(runtime.store)
    with browse(viewport={"width": 390, "height": 800}) as page:
        page.locator(".subjects a").click()
        expect(page.get_by_role("heading", name=table)).to_be_visible()
        page.goto("/proposals")
        page.get_by_label("Review note").last.fill(MARKUP)
        page.get_by_role("button", name="Apply", exact=True).last.click()
        expect(page.get_by_role("status")).to_be_visible()

        notes = (f"/notes/{note.id}?edit=1" for note in (waiting, applied))
        for path in ("/queue", "/proposals", "/changesets", "/mine", "/search?q=onerror", *notes):
            page.goto(path)
            assert MARKUP in page.locator("main").inner_text(), path
            assert page.locator("main :is(img, script, b)").count() == 0, path
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
