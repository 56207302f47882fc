"""The dashboard's pages, in headless Chromium."""

import re
from pathlib import Path
from urllib.parse import unquote, urldefrag

import pytest

from support import ROOT, Tank
from support.browser import chromium
from support.dashboard import record, result, serve
from support.simulation import CULPRIT, REPRODUCER, run_id, simulate

MARKUP = '../<img src=x>"&amp;é,#?'

# The lowest contrast between any text and what is behind it, as WCAG 2 defines it.
LOWEST_CONTRAST = """() => {
  const luminance = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour.startsWith("rgba") ? behind(element.parentElement) : colour;
  };
  return Math.min(...[...document.body.querySelectorAll(":not(svg, svg *)")].map((element) => {
    const ratio = luminance(getComputedStyle(element).color) / luminance(behind(element));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return Tank(tmp_path_factory.mktemp("tank"))


@pytest.fixture(scope="module")
def server(home):
    with serve(home, "secret") as running:
        for each in simulate():
            running.send(each)
        yield running


@pytest.fixture
def page(browser):
    with browser.new_context(java_script_enabled=False) as context:
        context.set_default_timeout(120_000)
        yield context.new_page()


def follow(page, selector):
    """Clicks, and waits until the next page has loaded."""
    with page.expect_navigation():
        page.click(selector)


@pytest.mark.parametrize("is_static", [False, True])
def test_from_the_front_page_to_the_reproducer(home, server, page, tmp_path, is_static):
    home("report", "--html", tmp_path / "site")
    base = (tmp_path / "site").as_uri() if is_static else server.url
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"{base}/index.html")
    assert "4 new regressions" in page.inner_text("h1")
    broke, slower, fixed = page.locator(".card").all_inner_texts()
    assert "driver 26.1.4 → 26.2.0" in broke
    assert CULPRIT in broke
    assert "follows the device" in broke
    assert f"first bad {run_id(-2)}" in slower
    assert "Grew: interaction" in slower
    assert "timeout to pass" in fixed
    assert page.locator(".grid td svg").count() == 24
    assert page.inner_text(".grid td.bad").strip() == "✕ mismatch 2/3"

    follow(page, ".grid td.warn a")
    assert page.inner_text("h1") == "dlrm-dot"
    assert page.locator("svg.chart").count() == 16
    assert page.locator("svg .mark").count() == 2
    assert "15% of its bound · catches errors from 0.01%" in page.inner_text(".panel .top")
    assert page.inner_text("pre.command").startswith("tank run dlrm-dot@sha256:")

    follow(page, "nav >> text=Runs")
    follow(page, f"text='{run_id(0)}'")
    assert "ran 48 dispatches" in page.text_content("td details pre")
    follow(page, f".links >> text={run_id(-1)}")
    assert "3 of 40 cases differ" in page.inner_text("h2")

    follow(page, "text=✕ mismatch")
    cells = page.locator("h2:text('Bounds') + div td").all_inner_texts()
    assert cells[:4] == ["last_hidden_state", "calibrated", "✕ 15500 times", "0.01%"]
    assert f"First wrong kernel\n{CULPRIT}" in page.inner_text("h2:text('Kernel check') + dl")
    assert page.locator("svg .bar").count() == 48
    assert page.locator("svg .bar.bad").count() == 1
    with page.expect_download() as download:
        page.click("text=Download the reproducer")
    assert Path(download.value.path()).read_bytes() == REPRODUCER
    assert all(url.startswith(base) for url in requests)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_is_readable_and_fits_a_phone(server, browser, scheme):
    failure = server.api("changes", state="open")["changes"][0]["result_after"]
    with browser.new_context(color_scheme=scheme, viewport={"width": 390, "height": 800}) as phone:
        page = phone.new_page()
        for path in ["index", "model/dlrm-dot", f"result/{failure}", f"run/{run_id(0)}", "runs"]:
            page.goto(f"{server.url}/{path}.html", timeout=120_000)
            assert page.evaluate(LOWEST_CONTRAST) >= 4.5, path
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
            overflows = "cards => cards.some((card) => card.scrollWidth > card.clientWidth)"
            assert not page.locator(".card").evaluate_all(overflows), path
        red = int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).color"))[0])
        assert (red > 128) == (scheme == "dark")


def test_shader_statistics_fit_a_phone(tank, page):
    with serve(tank, "secret") as server:
        for night, count in (-1, 34210), (0, 45860):
            statistics = {"VGPRs": 60, "Spilled VGPRs": 0, "Instructions": count}
            shader = {"name": "exp", "form": "elements", "features": [], "statistics": statistics}
            server.send(record(night, [result(driver=f"Mesa {count}", shaders=[shader])]))
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(f"{server.url}/compare.html?before=night-1&after=night0")
    box = page.locator(".totals").bounding_box()
    assert box["x"] + box["width"] <= 390


def test_a_card_shows_only_the_settings_that_changed_and_each_cause_once(tank, page):
    good = {"environment": "A=1 'B=x y' C=1", "flags": "a b"}
    bad = {"environment": "A=1 'B=x y' C=2", "flags": "b a", "triage": {"cause": "crash in exp"}}
    with serve(tank, "secret") as server:
        server.send(record(-1, [result(case=case, **good) for case in "ab"]))
        server.send(record(0, [result(case=case, status="crash", **bad) for case in "abc"]))
        page.goto(server.url)
    assert page.locator(".card").first.locator(".chip").all_inner_texts() == [
        "flags a b → b a",
        "environment lost C=1 gained C=2",
        "crash in exp",
    ]


def test_the_page_of_random_models_has_no_empty_chart_and_no_ir(tank, page):
    with serve(tank, "secret") as server:
        server.send(record(0, [result("fuzz/0", "random models", message="9 models of seed 1")]))
        page.goto(server.url)
        follow(page, ".grid th a")
    assert "9 models of seed 1" in page.inner_text(".panel")
    assert page.locator("svg, [id='~ir']").count() == 0


def test_forms_work_without_script(tank, page):
    with serve(tank, "s&cret +") as server:
        server.send(record(-1, [result()]))
        server.send(record(0, [result(status="crash")]))
        for token, heading in [("wrong", "401"), (server.token, "1 case still failing")]:
            page.goto(server.url)
            page.click("summary")
            page.fill("[name=note]", "see bug 7 & 8, 100%")
            page.fill("[name=token]", token)
            follow(page, "button")
            assert heading in page.inner_text("h1")
        assert page.inner_text(".note") == "Acknowledged: see bug 7 & 8, 100%"

        page.goto(f"{server.url}/runs.html")
        page.fill("[name=before]", "night-1")
        follow(page, "button")
        assert "1 of 1 case" in page.inner_text("h2")


def test_markup_stays_text_and_every_link_leads_somewhere(tank, page, tmp_path):
    facts = dict.fromkeys(["device", "flags", "host", "command", "message", "log"], MARKUP)
    kernel = {"name": MARKUP, "max_ratio": None}
    triage = {"verdict": MARKUP, "culprit": {"name": MARKUP, "dispatch": 0}, "kernels": [kernel]}
    triage["suspects"] = {"name": MARKUP}
    triage["bound"] = {"output": MARKUP, "atol": MARKUP}
    triage["first_non_finite"] = {"name": MARKUP, "before": [{"name": MARKUP, "largest": MARKUP}]}
    facts |= {"warning": MARKUP, "bounds": [{"output": MARKUP}]}
    facts["kernel_check"] = {"dispatches": 1, "culprit": MARKUP}
    bad = result(MARKUP, MARKUP, MARKUP, "crash", triage=triage, **facts)
    with serve(tank, "secret") as server:
        server.send(record(-1, [result(MARKUP, MARKUP, MARKUP)]))
        server.send(record(0, [bad], run_id=MARKUP, labels={MARKUP: MARKUP}))
    tank("report", "--html", tmp_path / "out" / "site")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["site"]

    files = {path.as_uri() for path in (tmp_path / "out").rglob("*.html")}
    assert len(files) == 9
    for url in files:
        page.goto(url)
        assert page.locator("img").count() == 0
        assert MARKUP in page.inner_text("main")
        links = page.locator("a[href]:not(svg a)").evaluate_all("all => all.map(a => a.href)")
        assert {unquote(urldefrag(link).url) for link in links} <= set(map(unquote, files))


def test_every_name_in_a_template_is_set_by_the_code():
    """A misspelt name would show as nothing."""
    code = "".join(path.read_text() for path in (ROOT / "nightly").rglob("*.c"))
    templates = [ROOT / "nightly/junit.xml", *ROOT.glob("nightly/dashboard/templates/*.html")]
    assert len(templates) > 1
    for path in templates:
        names = set(re.findall(r"\{\{(?:#\w+ |> \w+ )?(\w+)\}\}", path.read_text())) - {"else"}
        assert not [name for name in names if f'"{name}"' not in code], path
