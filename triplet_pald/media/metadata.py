"""Media as they may leave a study: without the place, author, device or date that their files record.

A study stores each file as it was given. Whatever serves or exports one passes it through `without_metadata`.
"""

import base64
import re
import struct
from collections.abc import Callable
from xml.dom import XML_NAMESPACE, XMLNS_NAMESPACE, minidom
from xml.parsers.expat import ExpatError

from triplet_pald.errors import InputError
from triplet_pald.items import Item
from triplet_pald.media import rasters, recordings

_BY_SIGNATURE: dict[bytes, Callable[[bytes], bytes]] = {
    rb"\xff\xd8\xff": rasters.bare_jpeg,
    rb"\x89PNG\r\n": rasters.bare_png,
    rb"GIF8[79]a": rasters.bare_gif,
    rb"RIFF.{4}WEBP": rasters.bare_webp,
    rb"BM": rasters.bare_bmp,
    rb"II\*\0|MM\0\*": rasters.bare_tiff,
    rb".{4}ftyp(avi[fs]|hei[cx]|mif1|msf1)": rasters.bare_heif,
    rb"RIFF.{4}WAVE": recordings.bare_wav,
}
_SVG, _XHTML = "http://www.w3.org/2000/svg", "http://www.w3.org/1999/xhtml"
_DRAWN_NAMESPACES = (
    *(None, _SVG, _XHTML, XML_NAMESPACE, XMLNS_NAMESPACE),
    *("http://www.w3.org/1999/xlink", "http://www.w3.org/1998/Math/MathML"),
)
_EMBEDDED_IMAGE = re.compile(r"(data:(image/[\w.+-]+)[^,\s]*;base64,)([A-Za-z0-9+/=\s]+)")


def without_metadata(media: bytes, media_type: str | None) -> bytes:
    """The same picture or sound, in the same format, with nothing else that the file held.

    Nothing is compressed again, and colour profiles and orientation stay. The same bytes always give the same
    result. The time taken is that of copying the file a few times.

    Raises
    ------
    InputError
        If the file is too damaged to tell its metadata from its content.
    """
    try:
        for signature, strip in _BY_SIGNATURE.items():
            if re.match(signature, media, re.DOTALL):
                return strip(media)
        if recordings.is_recording(media_type):
            return recordings.remuxed(media)
        return _bare_svg(media) if media_type == "image/svg+xml" else media
    except (ValueError, LookupError, OSError, struct.error, ExpatError, RecursionError) as error:
        raise InputError(f"The file is damaged, so its metadata cannot be removed: {error}") from error


def same_content(one: Item, other: Item) -> bool:
    """Whether two items show the same, as a study's item and its copy in the study's archive do."""
    if one.text != other.text or one.media is None or other.media is None:
        return one[1:] == other[1:]
    if one.media == other.media:
        return True
    try:
        bare_one = without_metadata(one.media, one.media_type)
        bare_other = without_metadata(other.media, other.media_type)
    except InputError:
        return False
    return not {one.media, bare_one}.isdisjoint({other.media, bare_other})


def _bare_svg(svg: bytes) -> bytes:
    document = minidom.parseString(svg)
    root = document.documentElement
    assert root
    written = root.toxml()
    _prune(root)
    bare = _EMBEDDED_IMAGE.sub(_bare_embedded_image, root.toxml())
    if bare == written and len(document.childNodes) == 1:
        return svg
    return bare.encode()


def _prune(element: minidom.Element) -> None:
    """Remove comments, descriptions, what editors add in their own namespaces, and links to local files."""
    for attribute in list(element.attributes.values()):
        # A drawing that is shown as an image loads nothing from outside itself.
        is_link = attribute.localName == "href" and not attribute.value.strip().startswith(("#", "data:"))
        if is_link or attribute.namespaceURI not in _DRAWN_NAMESPACES:
            element.removeAttributeNode(attribute)
    kept: list[minidom.Element | minidom.Text] = []
    for child in element.childNodes:
        if isinstance(child, minidom.Text):
            if element.localName == "style":
                child.data = re.sub(r"/\*.*?(\*/|\Z)", "", child.data, flags=re.DOTALL)
            kept.append(child)
        elif isinstance(child, minidom.Element) and _is_drawn(child):
            _prune(child)
            kept.append(child)
    element.childNodes[:] = kept


def _is_drawn(element: minidom.Element) -> bool:
    return element.namespaceURI in _DRAWN_NAMESPACES and element.localName not in (
        "metadata",
        "title",
        "desc",
    )


def _bare_embedded_image(found: re.Match[str]) -> str:
    prefix, media_type, encoded = found.groups()
    image = base64.b64decode(encoded + "==")
    return prefix + base64.b64encode(without_metadata(image, media_type)).decode()
