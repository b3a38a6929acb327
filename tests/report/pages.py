"""Edge-case scenarios, and an HTML parser that extracts a report's visible content."""

import copy
import random
from datetime import datetime, timedelta
from html.parser import HTMLParser
from typing import override

import ledger
from ledger.report import pages
from tests.support import EXAMPLE_SCENARIO, ROOT, SIMPLE_SCENARIO

_LINE_BREAK_TAGS = {"p", "div", "h1", "h2", "dt", "dd", "tr", "th", "td", "caption", "figcaption", "span", "text", "a"}
_PHASE_NAME_TEMPLATES = (
    "長文脈への拡張と高品質データによる追加学習の段階 {}",
    "Continued pre-training on the deduplicated multilingual web mixture, stage {}",
    "مرحلة التدريب المسبق {}",
    "unbroken_" * 9 + "{}",
)

THIRTY_PHASE_SCENARIO = EXAMPLE_SCENARIO | {
    "name": "多言語基盤モデルの事前学習: очень длинное название проекта для проверки вёрстки",
    "phases": [
        {
            "name": _PHASE_NAME_TEMPLATES[index % 4].format(index),
            "tokens": f"{100 + 30 * index}B",
            "sequence_length": 8192,
        }
        for index in range(30)
    ],
}
TINY_SCENARIO = SIMPLE_SCENARIO | {
    "model": {"parameters": "100M"},
    "hardware": {"accelerator": "h100-sxm", "gpus": 1},
    "phases": [{"tokens": "500M", "sequence_length": 1024}],
}
HUGE_SCENARIO = EXAMPLE_SCENARIO | {
    "model": "deepseek-v3",
    "attention": "causal",
    "recompute": "full",
    "hardware": {"accelerator": "b200", "gpus": 200_000},
    "phases": [{"name": "Main", "tokens": "3500T", "sequence_length": 8192}],
    "price": {"per_gpu_hour": 950, "currency": "JPY"},
    "commitment": {"gpus": 150_000, "per_gpu_hour": 700, "start": "2027-01-01", "end": "2029-12-31"},
    "limits": {"budget": "1B", "deadline": "2027-03-01"},
}


def copy_without_keys(scenario, *keys):
    """Return a deep copy of `scenario` without its top-level `keys`."""
    return {key: copy.deepcopy(value) for key, value in scenario.items() if key not in keys}


def build_starter_forecast(working_directory):
    """Write a log to `working_directory` and return the starter scenario's forecast from it.

    The log has ten days at 6,000 tokens/s on each of 512 GPUs, with five failures that each lose 3 hours and 500 steps.
    """
    generator, tokens_per_step = random.Random(1), 4_194_304
    timestamp, step, lines = datetime(2027, 3, 9), 0, ["timestamp,step,tokens_seen,step_time"]
    for row_number in range(1, 6000):
        seconds = tokens_per_step / (512 * 6000) * generator.gauss(1, 0.003)
        timestamp, step = timestamp + timedelta(seconds=100 * seconds), step + 100
        lines.append(f"{timestamp.isoformat()},{step},{step * tokens_per_step},{seconds:.4f}")
        if row_number % 1000 == 0:
            timestamp, step = timestamp + timedelta(hours=3), step - 500
    (working_directory / "run.csv").write_text("\n".join(lines) + "\n")
    return ledger.forecast(ROOT / "scenarios" / "starter.yaml", working_directory / "run.csv")


class Page(HTMLParser):
    """A parsed report: visible `text`, `tags`, and `tables` as rows of cells. Cell footnotes follow a newline."""

    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self.tables = "", [], []
        self._is_in_style, self._cell_text, self._is_in_caption = False, None, False
        self.feed(html)

    @override
    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self._is_in_style = tag == "style"
        self.text += "\n" * (tag in _LINE_BREAK_TAGS)
        if tag == "table":
            self.tables.append({"caption": "", "rows": []})
        elif tag == "tr":
            self.tables[-1]["rows"].append([])
        elif tag in ("th", "td"):
            self._cell_text = ""
        elif tag == "div" and self._cell_text is not None:
            self._cell_text += "\n"
        self._is_in_caption = tag == "caption"

    @override
    def handle_endtag(self, tag):
        self._is_in_style = self._is_in_caption = False
        if tag in ("th", "td"):
            self.tables[-1]["rows"][-1].append(self._cell_text)
            self._cell_text = None

    @override
    def handle_data(self, data):
        if not self._is_in_style:
            self.text += data
        if self._cell_text is not None:
            self._cell_text += data
        if self._is_in_caption:
            self.tables[-1]["caption"] += data

    def get_table(self, caption_prefix):
        """Return the first table whose caption starts with `caption_prefix`, keyed by line 1 of each row header."""
        rows = next(table["rows"] for table in self.tables if table["caption"].startswith(caption_prefix))
        return {row[0].partition("\n")[0]: row[1:] for row in rows}

    @property
    def alt_texts(self):
        return [attributes["aria-label"] for tag, attributes in self.tags if attributes.get("role") == "img"]


def parse_amount(text):
    return float(text.replace(",", "").replace("−", "-").removeprefix("▲"))


def render_plan_page(plan):
    return pages.render_plan_page(plan.results)


def render_comparison_page(comparison):
    return pages.render_comparison_page(comparison.bridge, "old.yaml", "new.yaml")
