"""The reference names all that is public, and the manual points at nothing that is gone."""

import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PACKAGES = [
    ".".join(path.relative_to(ROOT).parent.parts)
    for path in sorted(ROOT.glob("driftrl/**/__init__.py"))
    if "__all__" in path.read_text(encoding="utf-8")
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def sections():
    _, *parts = re.split(r"^## (.+)$", prose(ROOT / "docs/reference.md"), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_name_is_in_the_reference(package):
    text = sections()[package]
    assert [name for name in import_module(package).__all__ if f"`{name}`" not in text] == []


def test_every_name_in_the_reference_exists():
    for module, text in sections().items():
        first_cells = "".join(re.findall(r"^\|(.*?)\|", text, re.MULTILINE))
        names = re.findall(r"`(\w+)`", first_cells)
        assert names
        assert [name for name in names if not hasattr(import_module(module), name)] == []


def test_every_file_in_the_architecture_exists():
    paths = re.findall(r"`([\w/]+\.py)`", prose(ROOT / "docs/architecture.md"))
    assert paths
    assert [p for p in paths if not ((ROOT / p).exists() or (ROOT / "driftrl" / p).exists())] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.+)$", prose(target), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in slugs, f"{name}#{anchor}"
