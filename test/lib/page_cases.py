"""What a reader does with the pages: page_cases.py CASE FILE."""
from browser import Browser
from fixture import same, sys

ODD = '</script><img src=x onerror=fail()>;"\\\\x0a\\xff'
NAMES = "#rows .name"


def profile(b):
    same(b.texts(NAMES), ["alpha", ODD, "main"])
    b.click("#heading .name button")
    same(b.texts(NAMES), [ODD, "alpha", "main"])
    b.click("#heading .total button")
    same(b.texts(NAMES), ["main", "alpha", ODD])
    b.click("#row-1")
    same(b.texts("#detail h2, #detail td.name"), ["alpha", "main", "alpha", "alpha", ODD])
    b.press("Escape", "ArrowDown", "Enter")
    same(b.texts("#detail h2"), [ODD])
    b.press("Escape")
    b.click("#view-threads")
    b.click("#row-0")
    same(b.texts("#rows .member .name"), ["main", "alpha", ODD])

    b.click("#view-flame")
    same(b.texts("#frames button").count(ODD), 2)
    b.click('#frames [title^="alpha: 800"]')
    same(b.texts("#frames button").count(ODD), 1)
    b.press("Escape")
    same(b.texts("#frames button").count(ODD), 2)

    b.click("#view-functions")
    b.press("/", "A", "l")
    same(b.texts(NAMES), ["alpha"])
    colours = set()
    for scheme in "light", "dark":
        b.scheme(scheme)
        colours.add(b.value("getComputedStyle(document.body).color"))
    same(len(colours), 2)


def large(b):
    assert len(b.texts(NAMES)) < 100
    b.click("#heading .name button")
    b.click("#row-0")
    b.press("End")
    same(b.texts(NAMES)[-1], "f99999")
    b.press("/", *"f4242")
    same(len(b.texts(NAMES)), 11)


def diff(b):
    same(b.texts("tr.worse .name"), ["</script><img src=x>"])
    assert b.value("document.querySelector('tr.worse .interval i').offsetWidth") > 0
    b.value("document.body.style.width = '700px'")  # the numbers must not squeeze the names out
    assert b.value("document.querySelector('tr.worse .name').offsetWidth") > 150


with Browser(sys.argv[2]) as browser:
    globals()[sys.argv[1]](browser)
    same(browser.texts("img"), [])
    same(browser.seen("Runtime.exceptionThrown"), [])
    same([r["request"]["url"] for r in browser.seen("Network.requestWillBeSent")[1:]], [])
