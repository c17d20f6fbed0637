"""HTML pages that need no other file and no network, and in which text stays text."""

import base64
import io
import mimetypes
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure


def render(template: str, **content: Any) -> str:
    loader = PackageLoader("pipelines", "")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return pages.get_template(f"{template}.html.jinja").render(**content)


def embed(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def embed_figure(figure: Figure, format: str) -> str:
    content = io.BytesIO()
    figure.savefig(content, format=format, metadata={"Date": None})
    return embed(content.getvalue(), mimetypes.types_map[f".{format}"])
