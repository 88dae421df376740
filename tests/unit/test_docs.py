"""The docs agree with the code, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

from docs import generate_reference
from federation.api.federated import Reason, State

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = sorted(
    [
        *ROOT.glob("*.md"),
        *(page for f in ("benchmarks", "deploy", "docs") for page in (ROOT / f).rglob("*.md")),
    ]
)


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text("utf-8"), flags=re.M | re.S)


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    return [target for target in targets if "://" not in target]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_the_index_lists_every_page():
    listed = {link.partition("#")[0] for link in links(DOCS / "README.md")}
    assert {page.name for page in DOCS.glob("*.md")} - listed == {"README.md"}


def test_the_generated_pages_are_current():
    files = generate_reference.files()
    stale = [name for name in files if (DOCS / name).read_text("utf-8") != files[name]]
    assert not stale, "run `python -m docs.generate_reference`"


def test_every_field_has_a_description():
    kinds = generate_reference.all_fields()
    bare = [(k, f.path) for k in kinds for f in kinds[k] if "description" not in f.schema]
    assert bare == []


def test_every_marker_says_where_it_goes_and_what_it_means():
    form = re.compile(r"(Label|Annotation|Finalizer|Type) [^.]+\. .+")
    markers = generate_reference.all_markers()
    assert [marker.key for marker in markers if not form.fullmatch(marker.description)] == []


def test_every_marker_in_the_source_is_in_the_reference():
    sources = "".join(path.read_text("utf-8") for path in (ROOT / "federation").rglob("*.py"))
    used = set(re.findall(r"(?<![.\w])federation\.k8s\.io/[a-z-]+", sources))
    assert used - {marker.key for marker in generate_reference.all_markers()} == set()


def test_every_status_word_is_explained():
    page = (DOCS / "status.md").read_text("utf-8")
    assert [word for word in [*Reason, *State] if word and f"`{word}`" not in page] == []
