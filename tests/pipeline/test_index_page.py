"""The long description and the URLs, as a release's workflow and a plain checkout make them."""

import pytest

from tools.metadata import index_page

README = """\
See [the manual](docs/a.md#top), [below](#limits), [NumPy](https://numpy.org) and ![speed](b.svg).

- cudrive is not on PyPI. It needs a driver.

```python
kernel[grid](x)
```
"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / "README.md").write_text(README)
    monkeypatch.setattr(index_page, "ROOT", tmp_path)
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://example.org")
    monkeypatch.setenv("GITHUB_REPOSITORY", "a/b")
    monkeypatch.setenv("GITHUB_SHA", "c0ffee")
    return tmp_path


def page():
    fields = index_page.dynamic_metadata({}, {})
    return fields["readme"]["text"], fields["urls"]


def test_in_a_workflow_links_lead_to_its_repository(checkout):
    text, urls = page()
    assert text.startswith(
        "See [the manual](https://example.org/a/b/blob/c0ffee/docs/a.md#top), "
        "[below](https://example.org/a/b/blob/c0ffee/README.md#limits), "
        "[NumPy](https://numpy.org) and ![speed](https://example.org/a/b/raw/c0ffee/b.svg).\n"
        "\n- It needs a driver.\n"
    )
    assert "kernel[grid](x)" in text
    assert urls["Source"] == "https://example.org/a/b"


def test_another_projects_workflow_gives_no_address(checkout, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(checkout / "other"))
    text, urls = page()
    assert text.startswith("See the manual, below, [NumPy](https://numpy.org) and speed.")
    assert urls == {}


def test_a_build_from_the_sdist_keeps_what_the_sdist_says(checkout):
    (checkout / "PKG-INFO").write_text(
        "Project-URL: Source, https://example.org/x\n\nZoë\n", "utf-8"
    )
    assert page() == ("Zoë\n", {"Source": "https://example.org/x"})
