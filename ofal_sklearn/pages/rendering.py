"""What the HTML pages share: escaped templates and pictures carried inside the page."""

import base64
import io
import os
from typing import Any, TextIO

import jinja2
from PIL import Image

from ofal_sklearn.atomic import write_text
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


def render_page(template: str, **values: Any) -> str:
    """Fill a template from ``templates/`` with `values`, escaping them."""
    return _TEMPLATES.get_template(template).render(values)


def write_page(path: str | os.PathLike[str] | TextIO, template: str, **values: Any) -> None:
    """Write what `render_page` gives to a file or a stream."""
    page = render_page(template, **values)
    if not isinstance(path, str | os.PathLike):
        path.write(page)
        return
    try:
        write_text(path, page)
    except OSError as error:
        raise DataFileError(
            path, f"cannot be written ({error.strerror})", "Choose another place."
        ) from error


def data_uri(picture: Image.Image, max_side: int = 720) -> str:
    """Encode an RGB picture, shrunk to fit `max_side`, as the ``src`` of an ``<img>``."""
    picture = picture.copy()
    picture.thumbnail((max_side, max_side))
    encoded, media_type = encode_picture(picture)
    return f"data:{media_type};base64,{base64.b64encode(encoded).decode()}"


def encode_picture(picture: Image.Image) -> tuple[bytes, str]:
    """The bytes of an RGB picture in a format that browsers show, and their media type."""
    image_format = "png" if max(picture.size) <= _MAX_LOSSLESS_SIDE else "jpeg"
    encoded = io.BytesIO()
    picture.save(encoded, image_format, quality=85)
    return encoded.getvalue(), f"image/{image_format}"
