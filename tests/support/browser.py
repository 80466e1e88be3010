"""Headless Chromium, driven over its DevTools pipe. Without Chromium, the test that asks for it skips.

with chromium() as browser:
    browser.open(path)
    assert browser.evaluate("document.title") == "Report"
    assert browser.fetched == browser.errors == []
"""

import base64
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]
# Chromium takes commands on descriptor 3 and answers on 4.
WITH_PIPES = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium():
    program = find_chromium() or pytest.skip("Chromium is not on the PATH")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [*WITH_PIPES, program, *FLAGS, f"--user-data-dir={profile}"]
        if os.geteuid() == 0:
            command.append("--no-sandbox")  # it does not start as root otherwise
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            try:
                yield Browser(process)
            finally:
                process.terminate()


class Browser:
    """One tab. `fetched` and `errors` describe the page that was opened last."""

    def __init__(self, process):
        self._process, self._ids, self._unread, self._events = process, count(1), bytearray(), []
        self._session = {}
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def open(self, path, *, width=1280, height=900):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self._events, self._url = [], Path(path).resolve().as_uri()
        self.call("Page.navigate", url=self._url)
        while not self._seen("Page.loadEventFired"):
            self._events.append(self._receive())

    def evaluate(self, script):
        """The value of a JavaScript expression or promise, as JSON would carry it."""
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer["result"].get("description")
        return answer["result"].get("value")

    def texts(self, selector):
        """The text of each visible element that matches."""
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            ".filter(each => each.checkVisibility()).map(each => each.innerText)"
        )

    def click(self, selector):
        x, y = self.evaluate(
            f"{{const target = document.querySelector({json.dumps(selector)});"
            "target.scrollIntoView({block: 'center'}); const box = target.getBoundingClientRect();"
            "[box.x + box.width / 2, box.y + box.height / 2]}"
        )
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def type(self, selector, text):
        """Replaces what a field holds."""
        self.click(selector)
        self.evaluate("document.activeElement.select()")
        self.call("Input.insertText", text=text)

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def pdf(self, path):
        """On A4, and without backgrounds, as browsers print by default."""
        printed = self.call("Page.printToPDF", paperWidth=8.27, paperHeight=11.69, preferCSSPageSize=True)
        Path(path).write_bytes(base64.b64decode(printed["data"]))

    @property
    def fetched(self):
        """Every address that the page has asked for, but its own and `data:`."""
        urls = (event["request"]["url"] for event in self._seen("Network.requestWillBeSent"))
        return [url for url in urls if url != self._url and not url.startswith("data:")]

    @property
    def errors(self):
        """Uncaught exceptions, and the browser's own complaints, such as about a blocked script."""
        logged = [event["entry"] for event in self._seen("Log.entryAdded")]
        return self._seen("Runtime.exceptionThrown") + [each for each in logged if each["level"] == "error"]

    def call(self, method, **parameters):
        """Any command of the DevTools protocol."""
        command = {"id": next(self._ids), "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != command["id"]:
            self._events.append(message)
        assert "error" not in message, message["error"]
        return message["result"]

    def _seen(self, method):
        return [event["params"] for event in self._events if event.get("method") == method]

    def _receive(self):
        while b"\0" not in self._unread:
            chunk = self._process.stdout.read1(2**20)
            assert chunk, "Chromium has exited"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
