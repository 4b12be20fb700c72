"""Places, ties, and a page on which strangers' text stays text."""

import json
import os
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from challenges import host, unscreened, workshop  # noqa: F401
from markdown_it import MarkdownIt

# ruff: noqa: F811
MARKUP = "<img src=x onerror=\"document.title='taken'\"></td></table>"
FORMULA = '=HYPERLINK("http://example.org")'
MARKDOWN = "a | **b** [c](http://d) $e$ `f` _g_ &amp; \\"
PROBE = """<!DOCTYPE html><pre></pre><iframe src="leaderboard.html"></iframe><script>
onload = () => {
  const page = frames[0].document;
  const column = (key) => [...page.querySelectorAll(`td.${key} bdi`)].map((c) => c.textContent);
  const sorted = (key) => (page.querySelector(`th.${key} button`).click(), column(key));
  document.querySelector("pre").textContent = JSON.stringify({
    teams: column("team"),
    rising: sorted("value"),
    falling: sorted("value"),
    models: sorted("model"),
    title: page.title,
    foreign: page.querySelectorAll("img, iframe, script[src]").length,
    links: [...page.links].map((link) => link.href),
    loaded: frames[0].performance.getEntriesByType("resource").length,
  });
};
</script>"""


@pytest.fixture
def crowded(host, unscreened):
    host.create("--title", "Cup </title>", teams=(MARKUP, FORMULA, MARKDOWN, "far behind"))
    _, truth = host.truth()
    chosen = np.random.default_rng(0).uniform(0.1, 0.2, len(truth))
    # The first two differ by luck alone, and the third is a little worse on every record.
    for team, errors, name in (
        (MARKUP, chosen, "b\x1b[2J\n<script>"),
        (FORMULA, chosen[::-1] * 1.001, "+a"),
        (MARKDOWN, chosen * 1.02, "c"),
        ("far behind", chosen * 9000, "d"),
    ):
        about = {"name": name, "url": 'https://example.org/"><b>)', "parameters": 1200}
        host.submit(team, host.table(truth + errors), hardware="<i>GPU</i>", **about)
    host.ok("close", "--early")
    return host


def test_ties_follow_paired_differences_and_markdown_stays_text(crowded):
    rows = crowded.board()["tables"][0]["rows"]
    assert [(row["team"], row["place"], row["tied_with"]) for row in rows] == [
        (MARKUP, 1, [2]),
        (FORMULA, 2, [1, 3]),
        (MARKDOWN, 3, [2]),
        ("", 4, []),
        ("far behind", 5, []),
    ]
    assert rows[0]["interval"][1] > rows[2]["interval"][0], "intervals alone would call it a tie"
    assert (rows[3]["baseline"], rows[0]["model"]["parameters"]) == (True, 1200)

    crowded.visit("leaderboard", "--out", out := crowded.folder / "board.md")
    assert "exists" in crowded.visit("leaderboard", "--out", out).json["error"]
    rendered = MarkdownIt("commonmark").enable("table").render(out.read_text())
    tags = {"h1", "h2", "p", "table", "thead", "tbody", "tr", "th", "td", "a"}
    assert set(re.findall(r"<(\w+)", rendered)) == tags
    cells = [unescape(each) for each in re.findall(r"<td>(.*?)</td>", rendered)]
    assert {MARKUP, f"\u2060{FORMULA}", MARKDOWN} <= set(cells)
    for command in ("leaderboard", "status"):
        roots = ("--root", crowded.public, "--private-root", crowded.private)
        text = crowded.cli("challenge", command, *roots).out
        assert "\x1b" not in text
        assert f"\u2060{FORMULA}" in text


def test_the_page_in_a_browser(crowded, web, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("needs chromium on the PATH")
    shutil.copy(Path(crowded.public, "leaderboard.html"), web.folder)
    (web.folder / "probe.html").write_text(PROBE)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom" + " no-sandbox" * (not os.geteuid())
    command = [browser, *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", f"{web.url}/probe.html"]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=180).stdout
    seen = json.loads(unescape(re.search("<pre>(.*)</pre>", dom)[1]))
    assert seen["teams"] == [MARKUP, f"\u2060{FORMULA}", MARKDOWN, "(baseline)", "far behind"]
    assert seen["rising"] == sorted(seen["rising"], key=float) == seen["falling"][::-1]
    assert seen["models"] == ["\u2060+a", "b[2J <script>", "c", "d", "ridge"]
    assert (seen["title"], seen["foreign"], seen["loaded"]) == ("Cup </title>: leaderboard", 0, 0)
    assert set(seen["links"]) == {"https://example.org/%22%3E%3Cb%3E)"}


def test_a_team_name_is_no_place_for_an_address(host):
    host.create(teams=())
    for name in ("write to me@example.org", "\u202eowls", " "):
        assert "can't be published" in host.run("invite", name).json["error"]
