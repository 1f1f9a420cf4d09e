"""Opens a page as a reader does, from a file and with no network."""

from contextlib import contextmanager

DESKTOP, TABLET, PHONE = 1200, 768, 360
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


@contextmanager
def offline_page(chromium, file, **device):
    """Whatever the test then does, the page must log no error or warning and ask for nothing but the file."""
    page, complaints, requests = chromium.new_page(offline=True, **device), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: requests.append(request.url))
    yield page
    page.close()
    assert (complaints, requests) == ([], [file.as_uri()]), (complaints, requests)


def visit(page, file, width):
    page.set_viewport_size({"width": width, "height": 844})
    page.goto(file.as_uri())
    return settled(page)


def settled(page):
    page.wait_for_selector("body[data-charts=drawn]", timeout=120_000)
    return page


def draw(page, file, width):
    """With every section shown and every part unfolded, which a reader does one at a time."""
    visit(page, file, width).evaluate("""() => {
        sections.forEach(section => section.hidden = false);
        all('.part').forEach(part => part.open = true);
        return drawCharts(false);
    }""")
    return settled(page)
