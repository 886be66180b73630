"""Reads the catalog's pages in a browser."""

import itertools

from playwright.sync_api import expect


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def readers_by_field(page):
    """The lines of the last column, for the fields that have any."""
    rows = page.locator(".fields tbody tr").evaluate_all(
        "rows => rows.map(row => [row.id, [...row.querySelectorAll('.readers p')].map(line => line.innerText)])"
    )
    return {anchor.removeprefix("field-"): lines for anchor, lines in rows if lines}


def open_subject(page, site, name):
    page.goto((site / f"subjects/{name}.html").as_uri())


def search(page, query):
    """The name and place of each hit."""
    page.fill("#search", query)
    expect(page.locator("#count")).to_contain_text("match")
    return list(zip(texts(page, "#hits .name"), texts(page, "#hits .aside"), strict=True))


def assert_readable(page):
    """No box covers another, leaves its picture or cuts its text, and the page does not scroll sideways."""
    pictures = page.locator(".flow").evaluate_all(
        """flows => flows.map(flow => [flow, ...flow.querySelectorAll('.box')]
            .map(part => part.getBoundingClientRect().toJSON()).filter(box => box.width))"""
    )
    for frame, *boxes in pictures:
        assert boxes
        for box in boxes:
            assert frame["left"] <= box["left"] and box["right"] <= frame["right"]
            assert frame["top"] <= box["top"] and box["bottom"] <= frame["bottom"]
        for a, b in itertools.combinations(boxes, 2):
            assert (
                a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]
            )
    cut = page.locator(".box, .box > *").evaluate_all(
        """parts => parts.filter(it => it.clientWidth && (it.scrollWidth > it.clientWidth
            || it.scrollHeight > it.clientHeight + 1)).map(it => it.innerText)"""
    )
    assert cut == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
