"""page_cases.py Chromium|Firefox [CASE...]: what a reader does with the pages of page_fixtures.py, in one run of the browser."""
import re
import traceback

import browser
from fixture import same, sys

ODD = '</script><img src=x onerror=fail()>;"\\\\x0a\\xff'
LONG = "::".join(["a_rather_long_name_x"] * 11 + ["scan"])
NAMES = "#rows .name bdi"
DESKTOP, TABLET, PHONE, SMALL_PHONE, SIDEWAYS = (1200, 760), (800, 1000), (390, 760), (320, 560), (740, 320)
CASES = {}


def case(*screens):
    return lambda steps: CASES.update({steps.__name__: (steps, screens or [DESKTOP])})


def box(b, selector):
    return b.each(selector, "e.getBoundingClientRect().toJSON()")[0]


def fits(b):
    same(b.value("[innerWidth, innerHeight]"), list(b.size))
    assert b.value("document.documentElement.scrollWidth") <= b.size[0]


def is_inside(inner, outer):
    return inner["height"] > 0 and all(inner[low] >= outer[low] - 1 and inner[high] <= outer[high] + 1
                                       for low, high in (("left", "right"), ("top", "bottom")))


def shows_only_its_end(b, selector):
    first, last = b.each(selector + " bdi", """[0, e.textContent.length - 1].map(at =>
        (r => (r.setStart(e.firstChild, at), r.setEnd(e.firstChild, at + 1), r.getBoundingClientRect().toJSON()))(new Range))""")[0]
    room = box(b, selector + " .end")
    assert is_inside(last, room) and first["right"] < room["left"], (first, last, room)


def cells(b, table):
    return b.each(table + " tr:has(td)", "[...e.cells].map(cell => cell.textContent)")


def travel(b, step):
    b.value(f"new Promise(done => {{ addEventListener('hashchange', () => setTimeout(done)); history.{step}() }})")


def frames(b, which=""):
    """Their names, even where they are too narrow to show them."""
    return [title.rpartition(": ")[0] for title in b.each(".frame" + which, "e.title")]


def frame(title):
    return f'#frames [title^="{title}"]'


@case(DESKTOP, PHONE)
def sorting(b, screen):
    b.open("page.html", screen)
    same(b.texts(NAMES)[:3], ["alpha", ODD, LONG])
    b.click("#heading .total button")
    same(b.texts(NAMES)[:3], ["main", "alpha", ODD])
    for expected in ["7", "2", ""], ["2", "7", ""]:
        b.click("#heading .calls button")
        same(b.texts("#rows .calls")[:3], expected)


@case()
def no_clock(b, screen):
    b.open("no-clock.html", screen)
    same(b.texts("#rows .share, #rows .self, #rows .calls"), ["", "", "7"])
    b.click("#row-0")
    same(b.texts("#detail .figures"), ["not timed, 7 calls"])


@case()
def threads(b, screen):
    b.open("page.html#view=threads", screen)
    same(b.texts(NAMES)[:2], ["7 prog", "8 other"])
    b.click("#row-1")
    same(b.texts("#rows .member bdi"), ["alpha", "main"])
    b.click("#row-2")
    assert b.texts("#detail .scope")[0].startswith("In thread 8 other only")
    same(b.texts("#detail .figures, #detail td.name"), ["self 100 ms (10.0%), total 100 ms (10.0%), 0 calls", "main"])
    b.click("#detail .scope button")
    same(b.texts("#detail .figures"), ["self 500 ms (50.0%), total 700 ms (70.0%), 7 calls, 71.4 ms self per call"])


@case()
def searching(b, screen):
    for view in "functions", "flame":
        b.open(f"page.html#view={view}", screen)
        b.press("/", *"Alp ")
        same(b.texts("#status"), ["1 found: 50.0% self, 70.0% with callees"])
        b.open(f"page.html#view={view}&search=tiny", screen)
        same(b.texts("#status"), ["40 found: 4.0% self, 4.0% with callees"])
    same(len(b.texts(".frame.found")), 0)


@case()
def filtered(b, screen):
    for view, figures in ("modules", ["910 ms", "60.0 ms", "30.0 ms"]), ("threads", ["900 ms", "100 ms"]):
        b.open(f"filtered.html#view={view}", screen)
        same(b.texts("#rows .self"), figures)
        b.click("#row-0")
        same(b.texts("#rows .member bdi"), ["alpha"])
    assert box(b, "#filtered")["height"]
    b.open("page.html", screen)
    same(b.texts("#filtered"), [])


@case()
def naming(b, screen):
    b.open("page.html", screen)
    same(b.texts(NAMES)[3:7], ["init (one.so)", "init (two.so)", "mcount", "<one.so>"])
    for row, word in (5, "counting calls"), (6, "no symbol"):
        assert word in b.texts(f"#row-{row} .name small")[0]
    b.click("#row-6")
    assert "no symbol" in b.texts("#detail .note")[0]


@case(PHONE)
def flame(b, screen):
    b.open("page.html", screen)
    b.click("#view-flame")
    same(frames(b).count(ODD), 2)
    assert "70.0%" in b.texts('#frames [title^="alpha: 700"] small')[0]
    b.click('#frames [title^="alpha: 700"]')
    same((frames(b).count(ODD), b.texts("#detail h2")), (1, ["alpha"]))
    b.press("Escape")
    same(frames(b).count(ODD), 2)
    b.open("flat.html#view=flame", screen)
    assert box(b, "#no-stacks")["height"] and "--stacks" in b.texts("#no-stacks")[0]


@case()
def address(b, screen):
    def seen():
        return b.texts('#rows .name, #detail:not([hidden]) :is(h2, p), [aria-pressed="true"], [aria-sort]'), b.each("#search", "e.value")

    b.open("page.html", screen)
    states = [seen()]
    for step in "#view-threads", "#heading .name button", "#row-1", "#row-2":
        b.click(step)
        states.append(seen())
    b.press("/", *"alp")
    last, fragment = seen(), b.value("location.hash")
    for state in reversed(states):
        travel(b, "back")
        same(seen(), state)
    travel(b, "forward")
    same(seen(), states[1])
    b.open("page.html" + fragment, screen)
    same(seen(), last)
    b.open("page.html#view=constructor&f=length&zoom=x&sort=%&measure=no&in=t99", screen)
    same(b.texts(NAMES)[0], "alpha")


@case(DESKTOP, TABLET, PHONE)
def panel(b, screen):
    b.open("page.html", screen)
    b.click("#row-2")
    same(b.texts("#detail h2"), [LONG])
    fits(b)
    assert box(b, "#detail h2")["right"] <= screen[0] and box(b, "#detail")["width"] >= 380
    same(b.texts("#detail .full"), [LONG + "()"])
    assert box(b, "#row-2 .name")["width"] >= 300 and box(b, "#scroller")["height"] >= 150
    b.click("#detail td.name button")
    same(b.texts("#detail h2"), ["main"])
    assert b.each("#detail", "(e.scrollTop = 300, e.scrollTop)")[0] > 0
    b.value("document.querySelector('#detail td.name button').click()")
    same((b.texts("#detail h2"), b.each("#detail", "e.scrollTop")), (["alpha"], [0]))


@case()
def keyboard(b, screen):
    b.open("page.html", screen)
    b.press("ArrowDown", "ArrowDown", "Enter")
    same(b.texts("#detail h2"), [ODD])
    b.click("#view-functions")
    b.value("addEventListener('focusin', e => document.body.dataset.reached += ' ' + (e.target.id || e.target.textContent))")
    b.press("ArrowUp", "Enter", "/", *["Tab"] * 12)
    same({"search", "table", "Name", "detail", "\u00d7", "main"} - set(b.value("document.body.dataset.reached.replace('undefined', '')").split()), set())
    b.press("Escape", "/", *"mai", "ArrowDown", "Enter")
    same(b.texts("#detail h2"), ["main"])
    b.open("page.html#view=flame", screen)
    b.press("ArrowDown", "ArrowDown", "ArrowDown", "Enter")
    same(b.texts("#detail h2"), ["alpha"])


@case(PHONE)
def no_scripts(b, screen):
    b.open("page.html", screen, scripts=False)
    same(b.texts("#totals"), ["1.000 s of CPU time"])
    same(b.texts("#plain td")[:4], ["50.0%", "0.500 s", "7", "alpha a.out "])
    assert box(b, "#plain td")["height"] and not box(b, "nav")["height"]
    fits(b)


@case()
def matches_stand_out(b, screen):
    def luminance(selector, part="backgroundColor"):
        channels = re.findall(r"[\d.]+", b.each(selector, f"getComputedStyle(e).{part}")[0])
        return 0.05 + sum(share * ((float(c) / 255 + 0.055) / 1.055) ** 2.4 for share, c in zip((0.2126, 0.7152, 0.0722), channels))

    b.open("page.html#view=flame&search=alpha", screen)
    for scheme in "dark", "light":
        b.scheme(scheme)
        same(luminance("body") < 0.5, scheme == "dark")
        found = luminance(frame("alpha"))
        for other in luminance(frame("main")), luminance("body"), luminance(frame("alpha"), "color"):
            assert max(found / other, other / found) >= 4.5, (scheme, found, other)


@case()
def states(b, screen):
    b.open("waits.html", screen)
    assert "also waited for 2.00 s" in b.texts("#totals")[0]
    b.click("#row-0")
    same(cells(b, "#by-state"), [["sleep", "1.61 s", "1.61 s"], ["running", "400 ms", "500 ms"],
                                 ["queued for a CPU", "200 ms", "200 ms"], ["lock", "140 ms", "190 ms"]])
    b.press("Escape")
    b.click("#measure-wait")
    same(b.texts("#row-0 :is(.name, .states)"), ["worker", "sleep 1.61 s, queued for a CPU 200 ms, lock 190 ms"])
    same(b.texts("#states button"), ["all 2.00 s", "queued for a CPU 200 ms", "blocked 1.80 s", "sleep 1.61 s", "lock 190 ms"])
    b.click("#states [value=blocked]")
    same(b.texts("#rows :is(.self, .calls)")[:2], ["1.75 s", "50.0 ms"])
    b.open("waits.html#view=flame&measure=wall", screen)
    same(sorted(b.each(".frame.state", "e.title")),
         ["lock: 140 ms, 5.6%", "lock: 50.0 ms, 2.0%", "queued for a CPU: 200 ms, 8.0%", "sleep: 1.61 s, 64.4%"])
    fits(b)


@case()
def elapsed_time(b, screen):
    b.open("elapsed.html", screen)
    assert "ms of elapsed time" in b.texts("#totals")[0] and not box(b, "#measures")["width"]
    same(b.texts("#rows :is(.self, .name)"), ["101 ms", "alpha", "100 ms", "beta"])


@case()
def searching_states(b, screen):
    b.open("waits.html#search=sleep", screen)
    same(b.texts("#status button"), ["sleep: 1.61 s of waiting"])
    b.click("#status button")
    same((b.texts("#row-0 :is(.share, .self, .name)"), b.texts("#status")), (["100.0%", "1.61 s", "worker"], [""]))
    b.open("waits.html#search=lock&measure=wait", screen)
    same((b.texts(NAMES), b.texts("#status button")), (["worker", "std::mutex::unlock", "main"], ["lock: 190 ms of waiting"]))
    b.click("#view-flame")
    same(sorted(frames(b, ".found")), ["lock", "lock", "std::mutex::unlock"])


@case(PHONE)
def short_names(b, screen):
    b.open("names.html#search=lexer::scan", screen)
    same(b.texts(NAMES), ["json::lexer::scan #1", "json::lexer::scan #2"])
    b.click("#row-1")
    same(b.texts("#detail .full"), ["json::lexer<long>::scan()"])
    b.open("names.html#search=lexer<int>", screen)
    same(b.texts(NAMES), ["json::lexer::scan #1"])
    b.open("names.html#search=load", screen)
    same(b.texts(NAMES), ["py::load", "load", "load (.cold)"])
    b.open("page.html", screen)
    shows_only_its_end(b, "#row-2")
    b.open("names.html#view=flame", screen)
    shows_only_its_end(b, frame("json::lexer::scan #2"))


@case()
def searching_groups(b, screen):
    for address, status, shares in (
            ("page.html#view=modules&search=one", "1 module and 1 function found: 35.0% self", ["29.0%", "29.0%", "6.0%"]),
            ("page.html#view=threads&search=other", "1 thread found: 10.0% self", ["10.0%"]),
            ("waits.html#view=programs&search=serve", "1 program found: 80.0% self", ["80.0%"])):
        b.open(address, screen)
        same((b.texts("#status"), b.texts("#rows .share")), ([status], shares))


@case(DESKTOP, PHONE)
def double_click(b, screen):
    b.open("deep.html#view=flame", screen)
    b.click(frame("right3:"), times=2)
    same((b.each('.frame[tabindex="0"] bdi', "e.textContent"), b.texts("#detail:not([hidden]) h2")), (["right3"], ["right3"]))


@case(DESKTOP, SIDEWAYS)
def deep_zoom(b, screen):
    b.open("deep.html#view=flame", screen)
    b.click(frame("left70:"))
    for _ in "zoomed", "reloaded":
        for selector in frame("left70:"), frame("left72:"):
            assert is_inside(box(b, selector), box(b, "#graph"))
        assert is_inside(box(b, "#unzoom"), box(b, "#flame"))
        b.open("deep.html" + b.value("location.hash"), screen)


@case()
def back_keeps_place(b, screen):
    def place():
        return b.each("#scroller", "e.scrollTop"), b.texts('#rows [aria-selected="true"] .name')

    b.open("deep.html", screen)
    b.press("End", "ArrowUp")
    before = place()
    assert before[0][0] > 1000 and before[1]
    for step in "#view-flame", "#heading .name button":
        b.click(step)
        travel(b, "back")
        same(place(), before)


@case()
def callers(b, screen):
    b.open("waits.html", screen)
    b.click("#row-0")
    same(cells(b, "#callers"), [["main", "500 ms"]])
    same(b.texts("#detail .remark"), ["Who made 1 call was not recorded; prof-record --calls=arcs counts calls by caller."])
    assert "1 call," in b.texts("#detail .figures")[0] and not re.search(r"\b1 calls", b.value("document.body.innerText"))


@case()
def hot_lines(b, screen):
    b.open("lines.html#search=hot", screen)
    b.click("#row-0")
    *lines, rest = cells(b, "#lines")
    same(lines, [["step(&sink); own.c:6", "900 ms"], ["*sink += 3; inlined from lib.h:2", "900 ms"]])
    same((rest, b.texts("#detail .figures")[0][:12]), (["All smaller lines, and code with no line", "1.00 ms"], "self 901 ms "))
    b.click("#mine")
    same(cells(b, "#lines")[0], ["library_work(&sink); own.c:7", "3.00 s"])
    b.open("inlines.html#search=step", screen)
    same(b.texts("#row-0 .name small"), ["inlined"])
    b.click("#row-0")
    same(cells(b, "#callers"), [["hot", "900 ms"]])


@case()
def mine(b, screen):
    b.open("sourceless.html", screen)
    same(b.texts(NAMES)[:2], ["library_work", "hot"])
    b.click("#mine")
    for page in None, "only-mine.html":
        if page:
            b.open(page, screen)
        same(list(zip(b.texts(NAMES), b.texts("#rows .self"))), [("hot", "3.90 s"), ("library_work", "99.0 ms"), ("main", "0")])
        same(b.each("#mine", "[e.getAttribute('aria-pressed'), e.disabled]"), [["true", bool(page)]])
        b.click("#view-flame")
        same(sorted(frames(b)), ["all", "hot", "library_work", "main"])
    b.open("flat.html", screen)
    assert not box(b, "#mine")["width"]


@case(SMALL_PHONE, PHONE, SIDEWAYS)
def phones(b, screen):
    for page in "counts.html", "waits.html#measure=wall":
        b.open(page, screen)
        b.click("#row-0")
        fits(b)
        figures = ".row > :is(.share, .self, .total, .calls, .per-call)"
        same([text for text, is_cut in b.each(figures, "[e.textContent, e.scrollWidth > e.clientWidth]") if is_cut], [])
        assert screen == SMALL_PHONE or box(b, "#heading")["width"] <= box(b, "#table")["width"]
        assert box(b, "#scroller")["height"] >= (150 if screen != SMALL_PHONE else 100) and box(b, "#detail")["height"] >= 150
    b.click("#view-usage")
    assert b.each("#usage", "(e.scrollLeft = 9999, e.scrollLeft)")[0] > 0
    assert is_inside(box(b, "#usage td.name"), box(b, "#usage"))


@case()
def large(b, screen):
    b.open("large.html", screen)
    assert b.texts("#totals")[0].startswith("80.0 s") and box(b, "#merged")["height"]
    b.press("/", *"f0_")
    same(b.texts("#rows .self"), ["20.0 s"])
    b.click("#mine")
    same(b.texts("#rows .self"), ["21.0 s"])
    b.open("rows.html#sort=name", screen)
    assert len(b.texts(NAMES)) < 100
    b.click("#row-0")
    b.press("End")
    same(b.texts(NAMES)[-1], "f99999")


@case(DESKTOP, TABLET, PHONE)
def diff(b, screen):
    b.open("diff.html", screen)
    same(b.texts("script"), [])
    assert b.texts("h1.worse") and b.value("document.title").startswith("program: Regression")
    same(b.texts("main > table td.name"), ["big", "</script><img src=x>", "helper \u2192 caller", "helper", "caller"])
    assert box(b, "tr.worse .interval i")["width"] and box(b, "tr.worse .name")["width"] > 150
    assert not b.value("document.querySelector('details').open")
    assert any("noisy" in name for name in b.texts("details .name")) and "counting calls" in b.texts("details small")[0]
    same(len(b.texts(".frame.dim")), 4)
    fits(b)


@case(DESKTOP, PHONE, SIDEWAYS)
def stretches(b, screen):
    def seen():
        return list(zip(b.texts(NAMES), b.texts("#rows .self")))

    b.open("phases.html", screen)
    fits(b)
    whole = seen()
    same((whole[:2], b.texts("#height, #legend span")), ([("beta", "2.00 s"), ("alpha", "1.00 s")], ["2 CPUs", "7 first", "8 <img src=x>"]))
    strip = box(b, "#strip")
    b.drag(int(strip["left"] + strip["width"] * 0.9), int(strip["left"] + strip["width"] * 0.6), int(strip["top"] + 10))
    start, end = map(float, re.fullmatch(r"#.*from=(.*)&to=([^&]*).*", b.value("location.hash")).groups())
    assert abs(start - 1.2) < 0.03 and abs(end - 1.8) < 0.03, (start, end)
    same(b.texts(NAMES), ["beta", "main"])
    travel(b, "back")
    same(seen(), whole)

    b.open("phases.html#from=0.75&to=1.25", screen)
    same(seen()[:2], [("beta", "500 ms"), ("alpha", "250 ms")])
    assert "from 0.75 s to 1.25 s" in b.texts("#totals")[0]
    b.each("#strip", "e.focus()")
    b.press("ArrowLeft", "ArrowDown")
    same((seen()[0], b.texts("#range")), (("alpha", "250 ms"), ["from 0.25 s to 0.5 s"]))
    b.click("#view-flame")
    same(b.texts("#frames bdi")[-2:], ["main", "alpha"])
    b.click("#whole-run")
    assert "beta" in b.texts("#frames bdi")


@case()
def stretches_of_other_pages(b, screen):
    b.open("phases-elapsed.html#from=1.25&to=1.75", screen)
    same((b.texts(NAMES)[0], b.texts("#rows .self")[0]), ("beta", "500 ms"))
    b.open("phases.html#from=x&to=-1", screen)
    same(b.texts("#rows .self")[0], "2.00 s")
    b.open("waits.html#from=1", screen)
    same(box(b, "#strip")["height"], 0)


@case()
def diff_intervals(b, screen):
    b.open("diff.html", screen)
    same(b.texts('tr.worse [data-label="Change"]'), ["+50.0%", "+200.0%"])
    reach = int(re.findall(r"\d+", b.texts("th.interval")[0])[0])
    for drawn, percent in zip(b.each("tr.worse .interval b", "parseFloat(e.style.left)"), (50, 200), strict=True):
        assert abs(drawn - 50 - 50 * percent / reach) < 0.1


@case(PHONE)
def diff_frames(b, screen):
    def captions():
        return b.value("[...document.querySelectorAll('.frame p')].filter(e => e.offsetHeight).map(e => e.textContent)")

    b.open("diff.html", screen)
    b.each(".frame:nth-last-child(2)", "e.id = 'narrowest'")
    b.click("#narrowest", finger=True)
    same(captions(), ["mcount: 1.000 \u2192 1.000 s"])
    assert box(b, "#narrowest")["width"] < 10 and is_inside(box(b, "#narrowest p"), dict(left=0, top=0, right=screen[0], bottom=screen[1]))
    b.each("summary", "e.focus()")
    b.press("Tab", "Tab", "Tab")
    same(captions(), ["big: 30.000 \u2192 45.000 s Go to the change"])
    b.press("Tab", "Enter")
    same(b.texts("tr:target .name"), ["big"])


def main(kind, *chosen):
    failures = 0
    with getattr(browser, kind)() as b:
        for name in chosen or CASES:
            steps, screens = CASES[name]
            for screen in screens:
                try:
                    steps(b, screen)
                    same(b.texts("img") + b.complaints(), [])
                except Exception:
                    failures += 1
                    print(f"{name}, at {screen}:", traceback.format_exc(), b.complaints(), flush=True)
    return bool(failures)


sys.exit(main(*sys.argv[1:]))
