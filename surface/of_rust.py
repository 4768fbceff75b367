"""What rustdoc shows of the public crates: items, members, and the traits that types have.

It reads the pages, since only a nightly compiler gives the same as JSON.
"""

import html
import re
from collections.abc import Iterator
from pathlib import Path

CRATES = ["perdure", "perdure_remote", "perdure_replica", "perdure_runtime"]

HEADINGS = re.compile(
    r'<h2 id="(?P<section>[\w-]+)" class="(?:\w+ )?section-header'
    r'|<(?P<level>h[34]) class="code-header">(?P<code>.*?)</h[34]>'
    r'|id="structfield\.[^>]*>.*?<code>(?P<field>.*?)</code>',
    re.S,
)
OWN_SECTIONS = re.compile(r"implementations|fields|variants|(required|provided)-.*")
TRAIT_SECTIONS = {"trait-implementations", "implementors", "foreign-impls"}


def promises(docs: Path) -> Iterator[str]:
    for crate in CRATES:
        listing = (docs / crate / "all.html").read_text().partition("<main")[2]
        for page, name in re.findall(r'<li><a href="(.*?)">(.*?)</a>', listing):
            for line in _item((docs / crate / page).read_text()):
                yield f"{crate}::{name}: {line}"
        for index in (docs / crate).rglob("index.html"):
            module = "::".join(index.parent.relative_to(docs).parts)
            for export in re.findall(r'id="reexport\.(\w+)"', index.read_text()):
                yield f"{module}::{export}"


def _item(page: str) -> Iterator[str]:
    declaration = page.partition('<pre class="rust item-decl">')[2].partition("</pre>")[0]
    # Members are listed one by one, so that one can be added.
    yield _plain(declaration).partition(" {")[0]
    section = ""
    for found in HEADINGS.finditer(page):
        section = found["section"] or section
        code = _plain(found["code"] or found["field"] or "")
        if not code:
            continue
        if OWN_SECTIONS.fullmatch(section):
            yield code
        elif section in TRAIT_SECTIONS and (found["level"] == "h3" or code.startswith("type ")):
            if "StructuralPartialEq" not in code:
                yield code
        elif section == "synthetic-implementations" and re.search(r" (Send|Sync) for ", code):
            yield code


def _plain(markup: str) -> str:
    markup = re.sub(r'<a [^>]*class="tooltip".*?</a>', "", markup).replace("<div", " <div")
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())
    return text.replace("( ", "(").replace(", )", ")").removesuffix(",")
