"""The page in headless Chromium."""

import re
import shutil

import pytest

from ci.model import Environment, Failure, Result, Run
from tests.builders import run, trace
from tests.state.runs import NO_DEVICE, history
from tests.views.html.world import name, nightly, passes, recent, report

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="there is no `chromium` on PATH")

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
OPEN_ALL = """async () => {
  for (const each of document.querySelectorAll("details")) each.open = true;
  while ([...document.querySelectorAll("#views details")].some((each) => each.childElementCount < 2)) {
    await new Promise((done) => setTimeout(done));
  }
}"""
COUNT_AT = """(address) => new Promise((done) => {
  addEventListener("hashchange", () => done(document.getElementById("test-count").textContent), { once: true });
  location.hash = address;
})"""
# Each text whose contrast to its background is below 4.5, which WCAG asks of small text.
FAINT = """() => {
  const numbers = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (part) => (part <= 10 ? part / 3294 : ((part / 255 + 0.055) / 1.055) ** 2.4);
  const light = (colour) => [0.2126, 0.7152, 0.0722].reduce((sum, by, at) => sum + by * linear(colour[at]), 0.05);
  const behind = (node) => {
    const colour = numbers(getComputedStyle(node).backgroundColor);
    return colour[3] === 0 ? behind(node.parentElement) : colour;
  };
  const texts = [...document.body.querySelectorAll("*")].filter((node) => node.checkVisibility() &&
    [...node.childNodes].some((child) => child.nodeType === Node.TEXT_NODE && child.data.trim()));
  const ratio = (node) => light(numbers(getComputedStyle(node).color)) / light(behind(node));
  return texts.filter((node) => Math.max(ratio(node), 1 / ratio(node)) < 4.5).map((node) => node.textContent);
}"""


@pytest.fixture(scope="module")
def tab():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        tab = browser.new_page(offline=True)
        tab.set_default_timeout(120_000)
        yield tab
        browser.close()


@pytest.fixture
def show(tab):
    """Opens a report. No test may see an error, a breach of the page's policy, or a request for anything else."""
    troubles = []
    listeners = {
        "pageerror": lambda error: troubles.append(error),
        "console": lambda message: troubles.append(message.text),
        "request": lambda request: request.is_navigation_request() or troubles.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def show(path, address="", width=1280, scheme="light"):
        tab.goto("about:blank")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(color_scheme=scheme)
        tab.goto(path.as_uri() + address)
        tab.wait_for_selector("#loading:text('Loading')", state="hidden")
        return tab

    show.troubles = troubles
    yield show
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert troubles == []


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    return report(tmp_path_factory.mktemp("night"), *nightly())


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def focused(page):
    return page.evaluate(
        "document.activeElement.ariaLabel || document.activeElement.id || document.activeElement.innerText"
    )


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_a_cell_filters_the_rest_and_the_address_keeps_it(show, night):
    page = show(night)
    assert page.inner_text("#test-count") == "88 results: 3 failed, 2 excused, 10 lacking, 10 skipped, 63 passed"
    page.get_by_role("button", name="bfloat16 on pvc: 83.3% 2 failed").click()
    for _ in "now", "after a reload":
        assert page.inner_text("#test-count") == "12 results: 2 failed, 10 passed"
        assert texts(page, ".cause") == ["AssertionError: Tensor-likes are not close!"]
        assert texts(page, "#trends h3") == texts(page, "#shards h3") == ["pvc"]
        assert "2 failed (+2)" in page.inner_text("#trends")
        assert page.get_by_role("button", pressed=True).count() == 1
        show(night, "#" + page.url.partition("#")[2])
    page.click("#clear")
    assert page.inner_text("#test-count").startswith("88 results")


def test_clusters_say_what_is_new_shared_and_excused(show, night):
    page = show(night)
    assert texts(page, ".cluster summary") == [
        "2 tests AssertionError: Tensor-likes are not close! new✕ not excusedcode · pvc · test_*_softmax_xpu_bfloat16",
        "1 test ValueError: unsorted ✕ not excusedcode · arc · test_sort_xpu_float32",
        "10 tests RuntimeError: Required aspect fp64 is not supported on the device "
        "⊘ lacks fp64unsupported · arc · float64",
        "2 tests OSError: no plan ≈ excusedcode · all platforms · test_fft_xpu_float32",
    ]
    page.evaluate(OPEN_ALL)
    bodies = texts(page, ".cluster .body")
    assert re.search(r"pvc: 2 tests, since \S+ 0303030303 Dtype bfloat16 .* Differs by 0.5", bodies[0])
    assert f"PYTHONHASHSEED=0 pytest {name('grad_softmax', 'bfloat16')} Copy" in bodies[0]
    assert "fixed in the next oneMKL" in bodies[3]
    page.get_by_role("button", name="List 10 tests").click()
    assert (page.inner_text("#test-count"), focused(page)) == ("10 results: 10 lacking", "tests")


def test_the_address_sets_the_filters(show, night):
    page = show(night)
    expected = {
        "q=SOFTMAX+grad": "2 results: 1 failed, 1 passed",
        "q=not+close": "2 results: 2 failed",
        "q=.*": "0 results",
        "outcome=new": "2 results: 2 failed",
        "outcome=fixed": "1 result: 1 passed",
        "outcome=flaky&q=late": "1 result: 1 passed",
        "job=pvc.ops.other.2&outcome=excused&platform=gone": "1 result: 1 excused",
    }
    assert {address: page.evaluate(COUNT_AT, address) for address in expected} == expected


def test_the_keyboard_alone_does_it_all(show, night):
    page = show(night)
    press(page, "Tab", "Enter", "Tab", "ArrowRight", "ArrowDown", "ArrowLeft", "ArrowLeft")
    assert focused(page).startswith("float16 on arc: 0% none tested")
    press(page, "Enter")
    assert page.inner_text("#test-count") == "10 results: 10 skipped"
    assert focused(page).startswith("float16 on arc")
    press(page, "Space", "/", *"sort", "Shift+Tab", "Shift+Tab", "Shift+Tab", "Enter", "Tab", "Tab", "Enter")
    assert page.inner_text("#test-count") == "2 results: 1 failed, 1 passed"
    assert "failed in 3 runs Elsewhere pvc ✓ passed" in " ".join(page.inner_text(".test .body").split())
    press(page, "Tab", "Enter")
    assert focused(page) == "clusters"
    assert page.locator(".cluster[open] .cause").inner_text() == "ValueError: unsorted"


def test_pages_reach_every_test_once_and_keep_the_focus(show, night):
    page = show(night, "#platform=pvc&order=name")
    seen = texts(page, ".id code")
    page.locator("#tests").get_by_role("button", name="Next").focus()
    for _ in range(2):
        press(page, "Enter")
        seen += texts(page, ".id code")
    assert seen == sorted(nightly()[0].tests)
    assert focused(page) == "Next"


def test_the_timeline_places_jobs_and_names_an_incomplete_one(show, night):
    page = show(night)
    bars = page.eval_on_selector_all(".track i", "(all) => all.map(({ style }) => [style.marginLeft, style.width])")
    assert bars == [["0%", "100%"], ["0%", "75%"], ["75%", "25%"]]
    assert page.get_by_role("button", name=re.compile("other.1, .* incomplete")).count() == 1
    page.get_by_role("button", name="other.2, on gpu-2").click()
    assert page.inner_text("#test-count").startswith("14 results")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_legible_and_labelled_on_a_phone(show, night, scheme):
    page = show(night, width=320, scheme=scheme)
    page.evaluate(OPEN_ALL)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.evaluate(FAINT) == []
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(re.findall(r"\d+", background)[0]) < 128) == (scheme == "dark")
    spoken = page.locator("body").aria_snapshot()
    assert re.findall(r"- (?:button|combobox|searchbox|img|grid|link|region|navigation):?$", spoken, re.MULTILINE) == []
    assert re.search(r'row "\S+ 0303030303 incomplete 22 2 10 10 0 60 s"', spoken)


def test_any_text_stays_text(show, tmp_path):
    odd = "</script><!--<b id=x>'\"&amp;{{7*7}}" + "W" * 200
    failed = Result(f"test_a.py::test_a[{odd}]", "failed", failures=(Failure(trace(f"KeyError: {odd}")),))
    results = [failed, Result("test_a.py::test_b\n\u202e__proto__", "skipped", note=odd)]
    job = Run("results", results, odd, "ops", job=odd, runner=odd, environment=Environment(driver=odd))
    page = show(report(tmp_path, recent(history([job], platform=odd)), config="version: 1"), width=320)
    page.evaluate(OPEN_ALL)
    assert page.locator("#x").count() == 0
    assert texts(page, ".id code") == [failed.test, "test_a.py::test_b __proto__"]
    for selector in ".card h2", ".origin", ".cause", "#heat thead", "li:last-child > .test .body", ".job .name":
        assert odd in page.inner_text(selector)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_the_policy_forbids_the_page_to_load_anything(show, night):
    (night.parent / "beside.css").write_text("body { opacity: 0 }")
    refused = show(night).evaluate("""() => new Promise((done) => {
      addEventListener("securitypolicyviolation", (event) => done(event.originalPolicy));
      const link = Object.assign(document.createElement("link"), { rel: "stylesheet", href: "beside.css" });
      link.onload = () => done("loaded");
      document.head.append(link);
    })""")
    assert refused.startswith("default-src 'none';")
    show(night)
    show.troubles.clear()


def test_one_run_no_test_and_no_run(show, tmp_path):
    page = show(report(tmp_path, recent(history(passes()))))
    assert texts(page, ".nothing") == [
        "No failure among the results.",
        "These results name no jobs. The output folders of ci run do.",
    ]
    assert "One run so far" in page.inner_text("#trends")
    page = show(report(tmp_path, recent(history([run({}, job="pvc.ops.other.1", fault=Failure(NO_DEVICE))]))))
    assert "No XPU devices are available ! machine fault" in texts(page, ".cluster")[0]
    shutil.rmtree(tmp_path / "state")
    assert texts(show(report(tmp_path)), "h1, .card .tag") == ["! No results yet", "! No results", "! No results"]


def test_a_damaged_file_says_so(show, night, tmp_path):
    damaged = tmp_path / "damaged.html"
    damaged.write_bytes(night.read_bytes().replace(b">H4sI", b">AAAA"))
    assert "could not be shown" in show(damaged).inner_text("#loading")
