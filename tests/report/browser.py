"""Opens a page as a reader does, from a file and with no network."""

from contextlib import contextmanager

DESKTOP, PHONE, PAPER = 1200, 360, 688
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


@contextmanager
def offline_page(chromium, file):
    """Whatever the test then does, the page must log no error or warning and ask for nothing but the file."""
    page, complaints, requests = chromium.new_page(offline=True), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: requests.append(request.url))
    yield page
    page.close()
    assert (complaints, requests) == ([], [file.as_uri()]), (complaints, requests)


def draw(page, file, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(file.as_uri())
    page.wait_for_selector("body[data-charts=drawn]", timeout=120_000)
    return page
