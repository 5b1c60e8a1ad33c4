"""The manual's links lead somewhere."""

import re

import pytest
from harness import ROOT
from recipes import PAGES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-").lower() for text in headings]
        assert not anchor or anchor in anchors


def test_the_readme_lists_every_page():
    assert not [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in PAGES[0].read_text()]
