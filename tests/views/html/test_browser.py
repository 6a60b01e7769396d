"""The page in headless Chromium."""

import re
import shutil
from pathlib import Path

import pytest

from ci.formats.job import write_run
from ci.model import Environment, Failure, Result, Run
from tests.builders import SKIP, trace
from tests.select.project import Backend
from tests.state.runs import NO_DEVICE, history, invoke, save, sha
from tests.views.html.world import CONFIG, MODELS, job, log, name, nightly, passes, recent, report, samples, timed, week

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="there is no `chromium` on PATH")

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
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
        tab.set_default_timeout(60_000)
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


@pytest.fixture(scope="module")
def six(tmp_path_factory):
    return report(tmp_path_factory.mktemp("six"), *week())


def detail(page, having):
    """The words of the open test, once they hold `having`."""
    page.locator("#detail").filter(has_text=having).wait_for()
    return texts(page, "#detail")[0]


def links(page, within):
    return page.eval_on_selector_all(f"{within} a.outside", "(all) => all.map((each) => each.href)")


def in_sight(page, selector):
    return page.locator(selector).first.evaluate("""(node) => {
      const { top, bottom } = node.getBoundingClientRect();
      return node.checkVisibility() && top >= 0 && bottom <= innerHeight;
    }""")


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def focused(page):
    return page.evaluate(
        "document.activeElement.ariaLabel || document.activeElement.id || document.activeElement.innerText"
    )


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_one_click_leads_from_a_cluster_to_the_traceback_output_and_log(show, six):
    page = show(six)
    page.get_by_role("link", name="Tensor-likes are not close").click()
    assert "Greatest absolute difference: nan" in detail(page, "test_log")
    assert texts(page, "#detail mark")[0] == "AssertionError: Tensor-likes are not close!"
    assert page.get_by_role("link", name="Open the log").get_attribute("href") == log(6)
    page.get_by_role("link", name="test_pad").first.click()
    assert "Standard output seed of sample input 7" in detail(page, "test_pad")


def test_the_sample_that_got_worse_comes_first_beside_the_bases(show, six):
    page = show(six, "#q=pad&platform=pvc")
    size = "7.5% of elements differs by {}".format
    assert texts(page, ".places tbody tr") == [
        f"sample input 7 new the base passes here {size(0.5)}",
        f"sample input 4 worse its greatest difference grew from 0.5 to 8 {size(8)} {size(0.5)}",
        f"sample input 2 same {size(0.5)} {size(0.5)}",
    ]
    assert texts(page, ".printed summary") == [f"Traceback of sample input {n}" for n in (7, 4, 2)]
    assert re.search(
        r"It got worse after the base, \S+ 0505050505\. The old failure began by", detail(page, "test_pad")
    )


def test_each_member_has_its_own_difference_and_nan_is_nan(show, six):
    page = show(six, "#platform=pvc")
    page.locator(".cluster").first.click()
    assert re.findall(r"differs by (\S+)", page.inner_text("#test-list")) == ["nan", "8", "0.25"]
    assert "Differs by 0.25 to 8; nan in 1 test" in texts(page, "#cluster-head")[0]
    assert "differs by nan" in detail(page, "test_log")


def test_a_command_names_its_platform_and_each_platform_has_one(show, six):
    page = show(six, "#q=cumsum")
    assert re.search(r"Reproduce on arc in PowerShell .*\$env:XPU_CI_PLATFORM='arc'", detail(page, "on arc"))
    page.locator("#detail").get_by_role("link", name="pvc", exact=True).click()
    assert re.search(rf"Reproduce on pvc in bash .*PLATFORM=pvc .*pytest {name('cumsum')}", detail(page, "on pvc"))


def test_the_history_tells_when_a_test_began_to_fail(show, six):
    page = show(six, "#q=cumsum&platform=pvc")
    said = re.sub(r"\d{4}-\d\d-\d\d ", "", detail(page, "cumsum"))
    assert (
        "2 runs ago: first bad 0404040404, last good 0303030303 The environment changed too: driver 1.3 -> 1.6" in said
    )
    assert (
        "failed in 3 runs AssertionError: Tensor-likes are not close! 0404040404 driver 1.3 -> 1.6 0606060606 "
        "passed in 2 runs 0202020202 0303030303 failed in 1 run OSError: late 0101010101"
    ) in said
    assert "git log --oneline 0303030303..0404040404" in said
    wanted = {"https://github.example/o/r/actions/runs/4", "https://github.example/o/r/compare/0303030303...0404040404"}
    assert wanted <= set(links(page, "#detail"))


def test_lost_tests_are_on_the_card_in_the_map_and_among_the_clusters(show, six):
    page = show(six)
    assert "50% \u2212 5 lost" in texts(page, "#heat .cell.lost")
    assert "8 tests It passed before, and is now gone no longer runslost · all platforms · int8" in texts(
        page, ".cluster"
    )
    page.locator(".card", has_text="pvc").get_by_role("link", name="5 lost").click()
    assert page.inner_text("#test-count") == "5 results: 4 gone, 1 skipped"
    assert re.search("absent in 1 run .* passed in 5 runs", detail(page, "is now gone"))


def test_back_and_forward_walk_the_views_and_each_address_can_be_shared(show, six):
    page = show(six)
    steps = [
        lambda: page.get_by_role("link", name="float32 on pvc").click(),
        lambda: page.get_by_role("link", name="test_cumsum").click(),
        lambda: page.locator("#q").press_sequentially("op1"),
        lambda: page.select_option("#order", "name"),
        lambda: page.get_by_role("link", name="Trends").click(),
    ]

    def seen():
        page.evaluate("() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        return page.url.partition("#")[2], page.inner_text("body"), page.input_value("#q")

    views = [seen()]
    for step in steps:
        step()
        if page.is_visible("#tests"):
            detail(page, "History")
        views.append(seen())
    assert len(set(views)) == len(views)
    for view in reversed(views[:-1]):
        page.go_back()
        assert seen() == view
    assert focused(page).startswith("float32 on pvc")
    page.go_forward()
    assert seen() == views[1]
    for view in views[2:]:
        show(six, f"#{view[0]}")
        assert seen() == view


@pytest.mark.parametrize("width", [1280, 375])
def test_what_a_search_finds_and_what_is_opened_is_on_the_screen(show, six, width):
    page = show(six, width=width)
    page.locator("#legend").scroll_into_view_if_needed()
    press(page, "/", *"int8")
    assert page.inner_text("#test-count").startswith("20 results")
    assert in_sight(page, "#q") and in_sight(page, ".test")
    page.locator(".test").last.click()
    detail(page, "test_op9_xpu_int8")
    assert in_sight(page, "#detail h2")


def test_cards_and_shards_lead_to_their_tests(show, night):
    page = show(night)
    page.locator(".card", has_text="pvc").click(position={"x": 200, "y": 20})
    assert page.inner_text("#test-count") == "44 results: 2 failed, 1 excused, 41 passed"
    page.go_back()
    for card in page.locator(".card").all():
        for figure in card.locator(".figures a, .others a:not(.tag)").all():
            number = figure.inner_text().split()[0]
            figure.click()
            assert page.inner_text("#test-count").split()[0] == number
            page.go_back()
    page.get_by_role("link", name="Shards").click()
    bars = page.eval_on_selector_all(".track i", "(all) => all.map(({ style }) => [style.marginLeft, style.width])")
    assert bars == [["0%", "100%"], ["0%", "75%"], ["75%", "25%"]]
    assert page.get_by_role("link", name=re.compile("other.1, .* incomplete")).count() == 1
    page.get_by_role("link", name="other.2, on gpu-2").click()
    assert page.inner_text("#test-count").startswith("14 results")
    assert texts(page, "#job-head") == ["Job pvc.ops.other.2 on gpu-2, 14 tests, took 3 min"]


def test_a_missing_capability_is_easy_to_find_and_the_legend_explains_each_cell(show, night):
    page = show(night)
    kinds = [
        page.eval_on_selector_all(f"{each} .cell", "(all) => all.map((c) => c.classList[1])")
        for each in ("#heat", "#legend")
    ]
    assert {"lacking", "zero", "failing", "incomplete", "passed"} == set(kinds[0]) <= set(kinds[1])
    assert texts(page, "#heat .lacking") == ["0% ⊘ lacks fp64"]
    page.locator(".card").get_by_role("link", name="lacks fp64: 10 tests").click()
    assert page.inner_text("#test-count") == "10 results: 10 lacking"


def test_clusters_say_what_is_new_shared_and_excused(show, night):
    page = show(night)
    assert texts(page, ".cluster") == [
        "2 tests AssertionError: Tensor-likes are not close! newcode · pvc · test_*_softmax_xpu_bfloat16",
        "1 test ValueError: unsorted ✕ not excusedcode · arc · test_sort_xpu_float32",
        "10 tests RuntimeError: Required aspect fp64 is not supported on the device "
        "⊘ lacks fp64unsupported · arc · float64",
        "2 tests OSError: no plan ≈ excusedcode · all platforms · test_fft_xpu_float32",
    ]
    page.locator(".cluster").last.click()
    assert "fixed in the next oneMKL" in page.inner_text("#cluster-head")
    assert "fixed in the next oneMKL" in detail(page, "test_fft")


def test_the_address_sets_the_filters(show, night):
    page = show(night)
    expected = {
        "q=SOFTMAX+grad": "2 results: 1 failed, 1 passed",
        "q=not+close": "2 results: 2 failed",
        "q=.*": "0 results",
        "outcome=new&page=99": "2 results: 2 failed",
        "outcome=fixed&view=constructor": "1 result: 1 passed",
        "outcome=flaky&q=late": "1 result: 1 passed",
        "job=pvc.ops.other.2&outcome=excused&platform=gone": "1 result: 1 excused",
        "cluster=none&test=test_a": "0 results",
    }
    assert {address: page.evaluate(COUNT_AT, address) for address in expected} == expected
    assert detail(page, "no test") == "This report has no test test_a."


def test_the_keyboard_alone_does_it_all(show, night):
    page = show(night)
    for _ in range(40):
        press(page, "Tab")
        if " on arc: " in focused(page):
            break
    press(page, "ArrowRight", "ArrowDown", "ArrowLeft", "ArrowLeft")
    assert focused(page).startswith("float16 on arc: 0% none tested")
    press(page, "Enter")
    assert (page.inner_text("#test-count"), focused(page)) == ("10 results: 10 skipped", "Tests")
    press(page, "Tab", "Tab", "Tab", "Enter")
    assert focused(page) == "The open test"
    assert "Skipped since" in detail(page, "test_op1_")
    press(page, "j", "j", "k")
    detail(page, "test_op2_")
    page.go_back()
    assert "test_op1_xpu_float16" in focused(page)


def test_pages_reach_every_test_once_and_keep_the_focus(show, night):
    page = show(night, "#platform=pvc&order=name")
    seen = page.locator(".id").all_text_contents()
    page.locator("#tests").get_by_role("button", name="Next").focus()
    press(page, "Enter")
    assert seen + page.locator(".id").all_text_contents() == sorted(nightly()[0].tests)
    assert focused(page) == "Next"
    show(night, f"#platform=pvc&order=name&test={name('sort')}")
    assert page.locator("[aria-current] .id").all_text_contents() == [name("sort")]
    assert in_sight(page, ".test[aria-current]")


def test_a_change_has_triages_verdicts(show, tmp_path):
    before = passes() | {name("pad"): samples(s2=0.5), name("old"): trace("OSError: old")}
    after = before | {name("pad"): samples(s2=0.5, s3=1), name("op1"): SKIP}
    state = save(tmp_path / "state", history([job(before)], [job(before)], [job(after)]))
    write_run(job(after, url=log(7)), tmp_path)
    (tmp_path / "changed.txt").write_text("src/Pad.cpp")
    (tmp_path / "ci.yaml").write_text(CONFIG)
    arguments = "--config", tmp_path / "ci.yaml", "--changed-files", tmp_path / "changed.txt", "--base-commit", sha(2)
    done = invoke("triage", tmp_path / "results.json", "--state", state, *arguments, "--html", tmp_path / "r.html")
    page = show(tmp_path / "r.html")
    assert done.exit_code == 1
    assert page.inner_text("h1 span + span") in done.stdout
    assert texts(page, ".card .spread") == ["pvc ✕ Regression"]
    assert [re.search("regression|undecided|excused", each)[0] for each in texts(page, ".cluster")] == [
        "regression",
        "undecided",
        "excused",
    ]
    page.get_by_role("link", name="1 regression").click()
    said = detail(page, "test_pad")
    assert re.search("Why .* the base 0202020202.* sample input 3 new .* failed in 3 runs", said)
    assert log(7) in links(page, "#detail")


def test_a_change_keeps_the_past_of_a_test_that_it_renames_and_may_delete_one(show, tmp_path, ci, write):
    Backend(tmp_path)
    source = tmp_path / "test/test_ops.py"
    source.write_text(
        re.sub(r"def test_sin\b.*\n(    .*\n)*", "", source.read_text()).replace("test_abs(", "test_size(")
    )
    assert ci("check", "--state", "state", "--html", "r.html").returncode == 0
    page = show(tmp_path / "r.html")
    assert (page.get_attribute("h1", "class"), page.inner_text("#cluster-count")) == (
        "passed",
        "1 cluster, 0 not excused",
    )
    page.click(".cluster")
    assert "Why the change asks for this by name" in detail(page, "test_sin")
    assert "passed in 2 runs" in detail(show(tmp_path / "r.html", "#q=test_size"), "History")


def test_a_state_of_the_first_release_gives_a_page(show, tmp_path):
    stored = Path(__file__).parents[2] / "stored/v1"
    invoke("report", "--state", stored / "state", "--config", stored / "matrix/ci.yaml", "--out", tmp_path / "r.html")
    page = show(tmp_path / "r.html", "#outcome=failed")
    assert re.search("Its traceback is not kept.* Reproduce on ", detail(page, "Cause"))


def test_a_check_says_why_each_test_was_selected_and_takes_none_that_it_left_out_for_lost(show, tmp_path, ci):
    Backend(tmp_path, "only-selected: true").edit("go(1)", "wrong(1)")
    assert ci("check", "--state", "state", "--html", "r.html").returncode == 1
    page = show(tmp_path / "r.html")
    assert "and no others ran" in page.inner_text(".notes")
    assert not re.search("lost|gone|at zero", page.inner_text(".card"))
    page.click(".cluster")
    said = detail(page, "Selected")
    assert "yes: it calls aten::abs, which the change reaches (src/Kernels.cpp: magnitude → abs_stub" in said
    assert re.search("Traceback .*AssertionError.* Reproduce on cpu", said)


def test_each_model_has_its_times_and_its_band(show, tmp_path):
    page = show(report(tmp_path, timed({"t5": 1.2}), config="version: 1"))
    assert texts(page, "h1, #heat .cell") == ["✕ 1 slow-down", "100% ✕ 1 slower"]
    page.get_by_role("link", name="Models").click()
    assert page.locator(".model code").all_text_contents()[:2] == ["performance::t5", "performance::(geometric mean)"]
    said = (
        r"slower pvc compiled 2[34]\S* ms \(\+(19|20)\S*%\) usual (19|20)\S* ms, limit 2[12]\S* ms, noise 0.\d% eager"
    )
    assert re.search(said, texts(page, ".model")[0])
    top, height, dots = page.locator(".chart").first.evaluate("""(chart) => {
      const { y, height } = chart.querySelector("rect").getBBox();
      return [y, height, [...chart.querySelectorAll("circle")].map((dot) => dot.cy.baseVal.value)];
    }""")
    assert [top < dot < top + height for dot in dots] == [True] * 11 + [False]
    page.get_by_role("link", name="t5").click()
    assert "slower when compiled" in detail(page, "Time")

    page = show(report(tmp_path, timed(dict.fromkeys(MODELS, 1.06)), config="version: 1"))
    page.get_by_role("link", name="slower together").click()
    assert re.search(r"compiled 1.0[56]\d*×", detail(page, "(geometric mean)"))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_legible_and_labelled_on_a_phone(show, six, scheme):
    for address in "", "#q=int8", f"#test={name('pad')}", "#view=shards", "#view=trends":
        page = show(six, address, width=320, scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        assert page.evaluate(FAINT) == []
        spoken = page.locator("body").aria_snapshot()
        assert re.findall(r"- (?:button|combobox|searchbox|img|grid|link|region|navigation):?$", spoken, re.M) == []
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(re.findall(r"\d+", background)[0]) < 128) == (scheme == "dark")
    page.get_by_text("Numbers").first.click()
    page.wait_for_selector(".numbers")
    assert re.search(r"0606060606 15 3 0 1 0 60 s", texts(page, ".numbers")[0])


def test_any_text_stays_text(show, tmp_path):
    odd = "</script><!--<b id=x>'\"&amp;{{7*7}}" + "W" * 200
    failure = Failure(trace(f"KeyError: {odd}"), stdout=odd, places=(odd,))
    failed = Result(f"test_a.py::test_a[{odd}]", "failed", failures=(failure,))
    results = [failed, Result("test_a.py::test_b\n\u202e__proto__", "skipped", note=odd)]
    made = Run("r", results, odd, "ops", job=odd, runner=odd, environment=Environment(driver=odd), url="javascript:1")
    page = show(report(tmp_path, recent(history([made], platform=odd)), config="version: 1"), width=320)
    steps = {
        "#tabs a": [".card h2", ".origin", ".cause", "#heat thead"],
        ".card h2 a": [".id"],
        ".test": ["#detail h2", ".places", "#detail pre", "#detail h4 + pre"],
        "#tabs a:last-child": [".job .name"],
    }
    for control, selectors in steps.items():
        page.click(control)
        assert [selector for selector in selectors if odd not in page.text_content(selector)] == []
        assert page.locator("#x, a:not([href^='#'])").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.locator(".id").all_text_contents() == [failed.test, "test_a.py::test_b  __proto__"]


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
    assert texts(page, ".nothing") == ["No failure among the results."]
    for view, said in ("Shards", "These results name no jobs"), ("Trends", "One run so far"):
        page.get_by_role("link", name=view).click()
        assert said in page.inner_text("main")
    page = show(report(tmp_path, recent(history([job({}, fault=Failure(NO_DEVICE), url=log(1))]))))
    assert "No XPU devices are available ! machine fault" in texts(page, ".cluster")[0]
    page.click(".cluster")
    assert "Open the log Traceback Traceback (most recent call last)" in detail(page, "Outside any test")
    shutil.rmtree(tmp_path / "state")
    assert texts(show(report(tmp_path)), "h1, .card .spread .tag") == ["! No results yet"] + ["! No results"] * 2


def test_a_damaged_file_says_so(show, night, tmp_path):
    damaged = tmp_path / "damaged.html"
    damaged.write_bytes(night.read_bytes().replace(b">H4sI", b">AAAA"))
    assert "could not be shown" in show(damaged).inner_text("#loading")
