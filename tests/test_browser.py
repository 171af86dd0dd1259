"""`sayso demo` and the example page, clicked through in Chromium."""

import json
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.harness.browser import chromium_page
from tests.harness.thread import FINAL_WORDS, use

pytestmark = pytest.mark.browser


@pytest.fixture
def demo():
    with subprocess.Popen([sys.executable, "-m", "sayso", "demo"], stdout=subprocess.PIPE, text=True) as process:
        system = Path(process.stdout.readline().split()[-1])
        url = next(line for line in process.stdout if "Open the sandbox" in line).split()[-1]
        with chromium_page() as page:
            page.goto(url)
            yield page, lambda service: json.loads((system / f"{service}.json").read_text())
        process.terminate()


def become(page, name):
    person = page.locator("#people button").filter(has_text=name).first
    person.click()
    expect(person).to_have_attribute("aria-current", "true")


def ask(page, request):
    become(page, "Requester")
    page.get_by_label("Message").fill(f"@sayso {request}")
    page.get_by_role("button", name="Send").click()
    thread = page.locator(".thread").filter(has_text=request)
    expect(thread).to_contain_text("Approvers", timeout=20_000)
    become(page, "Approver")
    return thread


def test_approve_edit_and_deny(demo):
    page, settings = demo
    form = page.locator("dialog")
    expect(page.locator("#label")).to_contain_text("The model is scripted")

    thread = ask(page, "checkout is failing, roll it back")
    thread.get_by_role("button", name="Approve").click()
    expect(thread).to_contain_text("Done. Approved by @Approver")
    assert settings("checkout")["release"] == "v41"

    thread = ask(page, "scale search to 20")
    thread.get_by_role("button", name="Edit").click()
    form.get_by_label("replicas").fill("80")
    form.get_by_role("button", name="Save and approve").click()
    expect(form).to_contain_text("less than or equal to 50")
    form.get_by_label("replicas").fill("8")
    form.get_by_role("button", name="Save and approve").click()
    expect(thread).to_contain_text("search now runs 8 replicas")
    assert settings("search")["replicas"] == 8

    thread = ask(page, "restart billing")
    thread.get_by_role("button", name="Deny").click()
    form.get_by_label("Reason").fill("Invoices are going out")
    form.get_by_role("button", name="Deny").click()
    expect(thread).to_contain_text("Reason: Invoices are going out")
    assert settings("billing")["restarts"] == 0


def test_a_page_declares_a_tool_runs_it_and_posts_the_result(launch):
    handler = partial(SimpleHTTPRequestHandler, directory=Path(__file__).parent.parent / "examples/browser")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site, chromium_page() as page:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{site.server_port}"
        stack = launch("examples.pauses.question:agent", env={"SAYSO_ALLOWED_ORIGINS": origin})
        page.goto(origin)
        page.get_by_label("address").fill(stack.url)
        page.get_by_label("Token").fill(stack.token())
        page.get_by_label("Request").fill(request := stack.plan(use("set_title", text="<b>Hello</b>")))
        page.get_by_role("button").click()
        expect(page.locator("output")).to_have_text(FINAL_WORDS, timeout=20_000)
        expect(page.locator("h1")).to_have_text("<b>Hello</b>")
        site.shutdown()
    assert stack.plans[request].seen[-1].results == [['{"was":"No title yet"}']]
