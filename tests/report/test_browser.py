"""Report layout in Chromium at phone, desktop and print widths."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import ledger
from tests.report.pages import (
    HUGE_SCENARIO,
    THIRTY_PHASE_SCENARIO,
    TINY_SCENARIO,
    Page,
    build_starter_forecast,
    render_comparison_page,
    render_plan_page,
)
from tests.support import ROOT, SCENARIO_PATHS, load_plan

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH"),
    pytest.mark.xdist_group("report in a browser"),
]

PAGE_NAMES = ("company", "academic", "forecast", "comparison", "thirty", "tiny", "huge")
A4_TEXT_WIDTH = 688  # pixels: 210 mm minus the margins. Letter is wider.
WIDTH_BY_MEDIUM = {"phone": 390, "desktop": 1280, "paper": A4_TEXT_WIDTH}
parametrize_pages = pytest.mark.parametrize("name", PAGE_NAMES)


def run_chromium(working_directory, *arguments):
    """Run headless Chromium with `arguments` and a profile in `working_directory`, and return its stdout."""
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
        *(
            "--disable-component-update",
            "--disable-sync",
            "--hide-scrollbars",
            f"--user-data-dir={working_directory / 'profile'}",
        ),
        *(["--no-sandbox"] if os.name == "posix" and os.geteuid() == 0 else []),
    ]
    process = subprocess.run([CHROMIUM, *flags, *arguments], capture_output=True, check=True, timeout=120)
    return process.stdout.decode()


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    company = ROOT / "scenarios" / "company-budget.yaml"
    plans = {
        "company": ledger.load(company),
        "academic": ledger.load(ROOT / "scenarios" / "academic-allocation.yaml"),
        "forecast": build_starter_forecast(tmp_path_factory.mktemp("log")),
        "thirty": load_plan(THIRTY_PHASE_SCENARIO),
        "tiny": load_plan(TINY_SCENARIO),
        "huge": load_plan(HUGE_SCENARIO),
    }
    revised = ledger.load(company, {"phases.0.tokens": "13T", "goodput.base": "88%", "price.per_gpu_hour": 7.2})
    comparison = render_comparison_page(ledger.compare(plans["company"], revised))
    return {name: render_plan_page(plan) for name, plan in plans.items()} | {"comparison": comparison}


@pytest.fixture(scope="module")
def measurements(pages, tmp_path_factory):
    """The result of measure.js for each "name medium" pair.

    A headless window cannot be as narrow as a phone, so each page is loaded in an iframe of the target width.
    """

    def build_iframe(name, medium):
        page = pages[name]
        if medium == "paper":
            page = page.replace("@media screen", "@media speech").replace("@media print", "@media all")
        size = f"width:{WIDTH_BY_MEDIUM[medium]}px;height:800px;border:0"
        return f'<iframe name="{name} {medium}" style="{size}" srcdoc="{html.escape(page)}"></iframe>'

    working_directory = tmp_path_factory.mktemp("browser")
    script = Path(__file__).with_name("measure.js").read_text(encoding="utf-8")
    frames = "".join(build_iframe(name, medium) for name in PAGE_NAMES for medium in WIDTH_BY_MEDIUM)
    harness = working_directory / "harness.html"
    harness.write_text(f'<!doctype html><meta charset="utf-8"><script>{script}</script><body>{frames}', "utf-8")
    dom = run_chromium(working_directory, "--dump-dom", harness.as_uri())
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, flags=re.S)[1]))


@parametrize_pages
def test_page_has_no_external_resources_or_scripts(name, pages, measurements):
    assert measurements[f"{name} desktop"]["fetchedUrls"] == []
    tags = Page(pages[name]).tags
    assert not {tag for tag, _ in tags} & {"script", "img", "image", "iframe", "object", "use"}
    assert {attributes["href"][0] for tag, attributes in tags if tag == "a"} <= {"#"}
    assert [attributes["href"] for tag, attributes in tags if tag == "link"] == ["data:,"]
    assert not re.search(r"url\(|@import", pages[name])


@parametrize_pages
def test_phone_layout_has_no_horizontal_overflow_or_text_below_12px(name, measurements):
    phone = measurements[f"{name} phone"]
    assert (phone["width"], phone["scrollWidth"]) == (390, 390)
    assert phone["minFontSize"] >= 12


@parametrize_pages
def test_text_has_aa_contrast(name, measurements):
    assert measurements[f"{name} desktop"]["minContrastRatio"] >= 4.5


@parametrize_pages
def test_every_chart_has_alt_text(name, measurements):
    alt_texts = measurements[f"{name} desktop"]["altTexts"]
    assert len(alt_texts) >= 2
    assert min(map(len, alt_texts)) > 40


@parametrize_pages
def test_chart_labels_do_not_overlap_or_overflow(name, measurements):
    assert {medium: measurements[f"{name} {medium}"]["labelCollisions"] for medium in WIDTH_BY_MEDIUM} == {
        medium: [] for medium in WIDTH_BY_MEDIUM
    }


@parametrize_pages
def test_every_table_fits_print_width(name, measurements):
    paper = measurements[f"{name} paper"]
    assert (paper["scrollWidth"], paper["overflowingTables"]) == (A4_TEXT_WIDTH, [])


# Chromium's PDFs list each link target with its page in plain text, so anchors at both ends of a block detect a split.
_BLOCK_ANCHOR_SCRIPT = """<script>
document.querySelectorAll("figure, .table:not(.long), .long tr, h2").forEach((block, index) => {
  const next = block.matches("h2") ? block.nextElementSibling : null;
  const ends = block.matches("tr") ? [block.firstElementChild, block.lastElementChild] : [block, next ?? block];
  ends.forEach((container, end) => {
    const side = end && !next ? "bottom" : "top";
    container.style.position = "relative";
    const id = `block${index}x${end}`;
    container.insertAdjacentHTML("beforeend",
      `<a id="${id}" href="#${id}" style="position:absolute;${side}:2px;width:2px;height:2px"></a>`);
  });
});
</script>"""


@pytest.mark.parametrize(("name", "paper"), [("company", "A4"), ("forecast", "Letter"), ("thirty", "Letter")])
def test_page_breaks_do_not_split_blocks_or_orphan_headings(name, paper, pages, tmp_path):
    page, pdf = tmp_path / "page.html", tmp_path / "page.pdf"
    page.write_text(f"{pages[name]}<style>@page {{ size: {paper} }}</style>{_BLOCK_ANCHOR_SCRIPT}", "utf-8")
    run_chromium(tmp_path, "--no-pdf-header-footer", f"--print-to-pdf={pdf}", page.as_uri())
    page_by_anchor = {
        (int(index), end): page_id for index, end, page_id in re.findall(rb"/block(\d+)x(\d) \[(\d+)", pdf.read_bytes())
    }
    assert len(set(page_by_anchor.values())) > 5
    assert [index for (index, end), page_id in page_by_anchor.items() if page_id != page_by_anchor[index, b"0"]] == []


@pytest.mark.parametrize("paper", ["A4", "Letter"])
@pytest.mark.parametrize(
    "source", [*SCENARIO_PATHS, THIRTY_PHASE_SCENARIO], ids=lambda source: getattr(source, "stem", "thirty")
)
def test_brief_prints_on_at_most_two_pages(source, paper, tmp_path):
    plan, pdf = load_plan(source) if isinstance(source, dict) else ledger.load(source), tmp_path / "page.pdf"
    page = plan.write_report(tmp_path / "page.html", brief=True)
    page.write_text(f"{page.read_text('utf-8')}<style>@page {{ size: {paper} }}</style>", "utf-8")
    run_chromium(tmp_path, "--no-pdf-header-footer", f"--print-to-pdf={pdf}", page.as_uri())
    assert len(re.findall(rb"/Type /Page\b", pdf.read_bytes())) <= 2
