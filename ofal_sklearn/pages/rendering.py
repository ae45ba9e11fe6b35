"""What the offline HTML pages share: escaped templates and pictures carried inside the page."""

import base64
import io
import os
from pathlib import Path
from typing import Any, TextIO

import jinja2
from PIL import Image

from ofal_sklearn.files.errors import DataFileError

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ofal_sklearn.pages"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
# Up to this side a picture is stored without loss; JPEG would smear a 28-pixel digit.
_MAX_LOSSLESS_SIDE = 128


def write_page(path: str | os.PathLike[str] | TextIO, template: str, **values: Any) -> None:
    """Fill a template from ``templates/`` with `values`, escaping them, and write the page."""
    page = _TEMPLATES.get_template(template).render(values)
    if not isinstance(path, str | os.PathLike):
        path.write(page)
        return
    try:
        Path(path).write_text(page, encoding="utf-8")
    except OSError as error:
        raise DataFileError(
            path, f"cannot be written ({error.strerror})", "Choose another place."
        ) from error


def data_uri(picture: Image.Image, max_side: int = 720) -> str:
    """Encode an RGB picture, shrunk to fit `max_side`, as the ``src`` of an ``<img>``."""
    picture = picture.copy()
    picture.thumbnail((max_side, max_side))
    image_format = "png" if max(picture.size) <= _MAX_LOSSLESS_SIDE else "jpeg"
    encoded = io.BytesIO()
    picture.save(encoded, image_format, quality=85)
    return f"data:image/{image_format};base64,{base64.b64encode(encoded.getvalue()).decode()}"
