"""A visitor on pages that a test writes."""

import time
from html import escape

ODD_IDS = ["0017", "17", "a:1", "F/4L", "a+b & c", "{uuid}", "测试", '"><b>']
PLAIN_IDS = [f"mug-{number}" for number in range(1, 31)]
ODD_ATTRIBUTE = "a+b & c/测试"
THREE_TICKS_MS = 800


def cards(*item_ids, style="height: 40px"):
    return "".join(
        f'<li data-pw-item="{escape(item_id)}" style="{style}">'
        f'<a href="store.html"><span>{escape(item_id)}</span></a></li>'
        for item_id in item_ids
    )


def grid(*item_ids, attribute="mugs", **options):
    return f'<ul id="grid" data-pw-attribute="{escape(attribute)}">{cards(*item_ids, **options)}</ul>'


class Visit:
    def __init__(self, page, relay, folder, origin):
        self.page, self.relay, self.folder, self.origin = page, relay, folder, origin
        self.write("store.html", "<h1>Store</h1>")

    def script(self, attributes=""):
        return f'<script src="{self.relay.url}/tracker.js" {attributes} defer></script>'

    def write(self, name, html):
        (self.folder / name).write_text(f'<!doctype html><meta charset="utf-8">{html}', encoding="utf-8")

    def open(self, body, *, script="", fragment=""):
        self.write("index.html", self.script(script) + body)
        self.page.goto(f"{self.origin}/index.html{fragment}")

    def until(self, condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, f"gave up; the beacons were {self.relay.beacons}"
            self.page.wait_for_timeout(25)

    def arrived(self, action, count=1):
        """Wait for events that the tracker sends unprompted."""
        self.until(lambda: len(self.relay.events(action)) >= count)
        return self.relay.events(action)

    def flushed(self, action, count=1):
        """The same, without waiting for the tracker's timer."""
        self.until(lambda: self.page.evaluate("pickwell.flush()") or len(self.relay.events(action)) >= count)
        return self.relay.events(action)

    def settled(self, action=None):
        """Everything reported, once the tracker has had time to report too much."""
        self.page.wait_for_timeout(THREE_TICKS_MS)
        self.page.evaluate("pickwell.flush()")
        self.page.wait_for_timeout(150)
        return self.relay.events(action)

    def set_hidden(self, hidden):
        """Playwright keeps every tab in front, so this does to the page what a change of tab would."""
        self.page.evaluate(
            """hidden => {
              Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
              document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
            }""",
            hidden,
        )


def ids(events):
    return [event["item_id"] for event in events]
