"""MkDocs hooks: adds the README and the changelog to the site, and fills in the reference."""

import logging
import os
import re
from pathlib import Path
from typing import Any

from manual_reference import ROOT, expand
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

DOCS = ROOT / "docs"
OUTSIDE = {"index.md": ROOT / "README.md", "changelog.md": ROOT / "CHANGELOG.md"}

log = logging.getLogger("mkdocs.hooks.manual")


def on_files(files: Files, config: MkDocsConfig) -> None:
    for name, source in OUTSIDE.items():
        files.append(File.generated(config, name, abs_src_path=str(source)))


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    """Links are written for a code host. Those to source files become plain text."""
    source = Path(page.file.abs_src_path or "")
    moved = {file: DOCS / name for name, file in OUTSIDE.items()}

    def relink(link: re.Match[str]) -> str:
        target = (source.parent / link["path"]).resolve()
        target = moved.get(target, target)
        if target.exists() and not target.is_relative_to(DOCS):
            return link["text"]
        path = os.path.relpath(target, (DOCS / page.file.src_uri).parent)
        return f"[{link['text']}]({path}{link['anchor']})"

    markdown = expand(markdown, source.parent).replace('src="docs/', 'src="')
    return re.sub(r"\[(?P<text>[^][]+)\]\((?P<path>[\w./-]+)(?P<anchor>(#[\w-]+)?)\)", relink, markdown)


def on_post_page(html: str, page: Page, **_: Any) -> None:
    for address in re.findall(r'<(?:script|link|img)\b[^>]*(?:src|href)="((?:https?:)?//[^"]+)', html):
        log.warning("%s loads %s from another host", page.file.src_uri, address)
