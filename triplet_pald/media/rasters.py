"""Images with only the parts that are needed to draw them.

Pillow can write an image only by compressing it again, which would change a photograph. So each function here
walks a format's segments and copies those on a list of what draws the picture. Anything unknown is left out,
and so is whatever follows the picture's end, where phones keep previews and films.

AVIF and its relatives (HEIF, ISO/IEC 23008-12) are treated differently. Such a file is a tree of boxes. Its
`meta` box lists items (the picture, EXIF, XMP, thumbnails) and where in the file each one lies. So that those
offsets stay right, metadata are overwritten with zeros where they stand. Orientation and colour are
properties of the picture's item, and are not touched.
"""

import io
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from triplet_pald.media.riff import riff_chunks, riff_file

_ORIENTATION = 0x0112
_EXIF_PREFIX = b"Exif\0\0"

_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
"""The start of a segment, or the end of the image. Compressed data never holds one."""
_APP0, _APP1, _APP2, _APP14, _APP15, _COMMENT = 0xE0, 0xE1, 0xE2, 0xEE, 0xEF, 0xFE
_START_OF_SCAN, _END_OF_IMAGE = 0xDA, 0xD9

_PNG_CHUNKS = (
    *(b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"bKGD", b"pHYs", b"sBIT"),
    *(b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"mDCV", b"cLLI"),  # colour
    *(b"acTL", b"fcTL", b"fdAT"),  # animation
)
_WEBP_CHUNKS = (b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ICCP", b"ANIM", b"ANMF")
_WEBP_HAS_EXIF, _WEBP_HAS_XMP = 0x08, 0x04
_GIF_EXTENSIONS = (b"!\xf9", b"!\xff\x0bNETSCAPE2.0", b"!\xff\x0bANIMEXTS1.0", b"!\xff\x0bICCRGBG1012")
"""A frame's timing and transparency, the two ways to say that an animation loops, and a colour profile."""


def bare_jpeg(data: bytes) -> bytes:
    kept, position = [data[:2]], 2
    while found := _JPEG_MARKER.search(data, position):
        start, marker = found.start(), found[0][1]
        if marker == _END_OF_IMAGE:
            kept.append(found[0])
            break
        position = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if marker == _START_OF_SCAN:
            following = _JPEG_MARKER.search(data, position)
            position = following.start() if following else len(data)
        if marker != _COMMENT and not _APP0 <= marker <= _APP15:
            kept.append(data[start:position])
        elif body := _needed_of_application_segment(marker, data[start + 4 : position]):
            kept.append(found[0] + struct.pack(">H", len(body) + 2) + body)
    return b"".join(kept)


def _needed_of_application_segment(marker: int, body: bytes) -> bytes | None:
    if marker == _APP0 and body.startswith(b"JFIF\0"):
        return body[:12] + b"\0\0"  # a thumbnail of no width and no height
    if marker == _APP1 and body.startswith(_EXIF_PREFIX) and (exif := _orientation_alone(body)):
        return _EXIF_PREFIX + exif
    if marker == _APP2 and body.startswith(b"ICC_PROFILE\0"):
        return body
    if marker == _APP14 and body.startswith(b"Adobe"):
        return body[:12]  # which colour space the channels are in
    return None


def bare_png(data: bytes) -> bytes:
    kept, position, name = [data[:8]], 8, b""
    while name != b"IEND" and position + 8 <= len(data):
        size, name = struct.unpack_from(">I4s", data, position)
        chunk = data[position : position + size + 12]
        position += size + 12
        if name in _PNG_CHUNKS:
            kept.append(chunk)
        elif name == b"eXIf" and (exif := _orientation_alone(chunk[8:-4])):
            kept += [struct.pack(">I", len(exif)), name, exif, struct.pack(">I", zlib.crc32(name + exif))]
    return b"".join(kept)


def bare_webp(data: bytes) -> bytes:
    (size,) = struct.unpack_from("<I", data, 4)
    chunks = list(riff_chunks(data[: size + 8]))
    kept = [(name, body) for name, body in chunks if name in _WEBP_CHUNKS]
    first, header = kept[0]
    if first == b"VP8X":
        flags = header[0] & ~(_WEBP_HAS_EXIF | _WEBP_HAS_XMP)
        if exif := _orientation_alone(dict(chunks).get(b"EXIF", b"")):
            flags |= _WEBP_HAS_EXIF
            kept.append((b"EXIF", exif))
        kept[0] = (first, bytes([flags]) + header[1:])
    return riff_file(b"WEBP", kept)


def bare_gif(data: bytes) -> bytes:
    position = 13 + _gif_palette_size(data[10])
    kept = [data[:position]]
    while data.startswith((b",", b"!"), position):
        start, is_frame = position, data.startswith(b",", position)
        position += 11 + _gif_palette_size(data[position + 9]) if is_frame else 2
        # Both a frame and an extension end in blocks that each begin with their length, the last with 0.
        while position < len(data) and data[position]:
            position += 1 + data[position]
        position += 1
        if is_frame or data.startswith(_GIF_EXTENSIONS, start):
            kept.append(data[start:position])
    return b"".join([*kept, b";"])


def _gif_palette_size(flags: int) -> int:
    return 3 * 2 ** (1 + flags % 8) if flags & 0x80 else 0


def bare_bmp(data: bytes) -> bytes:
    """BMP has no metadata, but something may follow the length that it declares."""
    size, _, pixels_start = struct.unpack_from("<III", data, 2)
    return data[:size] if size > pixels_start else data


def bare_tiff(data: bytes) -> bytes:
    """TIFF keeps pixels and metadata in the same tags, so its pixels are written anew, without loss."""
    from PIL import Image, ImageOps, ImageSequence

    with Image.open(io.BytesIO(data)) as image:
        profile = image.info.get("icc_profile")
        pages = [ImageOps.exif_transpose(page) for page in ImageSequence.Iterator(image)]
    for page in pages:
        page.info.clear()
    bare = io.BytesIO()
    pages[0].save(bare, "TIFF", save_all=True, append_images=pages[1:], icc_profile=profile)
    return bare.getvalue()


def _orientation_alone(exif: bytes) -> bytes | None:
    """An EXIF block that says only how to turn the picture, or None if it is upright."""
    from PIL import Image

    tags = Image.Exif()
    try:
        with warnings.catch_warnings(action="ignore"):
            tags.load(exif)
            orientation = tags.get(_ORIENTATION)
    except (SyntaxError, ValueError, OSError, struct.error):
        return None  # Browsers, too, draw a picture with damaged EXIF as it is stored.
    if not isinstance(orientation, int) or orientation not in range(2, 9):
        return None
    alone = Image.Exif()
    alone[_ORIENTATION] = orientation
    return alone.tobytes().removeprefix(_EXIF_PREFIX)


_METADATA_ITEMS = (b"Exif", b"mime", b"uri ")
_METADATA_BOXES = (b"udta", b"uuid", b"xml ", b"udes", b"free", b"skip")
_CONTAINERS = (b"moov", b"trak", b"iprp", b"ipco")
_TOP_BOXES = (b"ftyp", b"meta", b"moov", b"mdat")
_VERSION_AND_FLAGS = 4


class _Box(NamedTuple):
    kind: bytes
    start: int
    body: int
    end: int


class _Fields:
    """Reads whole numbers one after another, from the start of a box that has a version."""

    def __init__(self, data: bytearray, box: _Box) -> None:
        self._data, self._end = data, box.end
        self.version = data[box.body]
        self.position = box.body + _VERSION_AND_FLAGS

    def read(self, size: int) -> int:
        self.position += size
        if self.position > self._end:
            raise ValueError("a box is cut short")
        return int.from_bytes(self._data[self.position - size : self.position])


def bare_heif(image: bytes) -> bytes:
    data = bytearray(image)
    boxes = list(_boxes(data, 0, len(data)))
    for box in boxes:
        if box.kind in _TOP_BOXES:
            _clean(data, box)
        else:
            _blank_box(data, box)
    return bytes(data[: max(box.end for box in boxes if box.kind in _TOP_BOXES)])


def _boxes(data: bytearray, start: int, end: int) -> Iterator[_Box]:
    while start + 8 <= end:
        (size, kind), body = struct.unpack_from(">I4s", data, start), start + 8
        if size == 1:
            size, body = int.from_bytes(data[body : body + 8]), body + 8
        stop = start + size if size else end
        if not body <= stop <= end:
            return
        yield _Box(kind, start, body, stop)
        start = stop


def _clean(data: bytearray, box: _Box) -> None:
    if box.kind in _METADATA_BOXES:
        _blank_box(data, box)
    elif box.kind in _CONTAINERS:
        for child in _boxes(data, box.body, box.end):
            _clean(data, child)
    elif box.kind == b"meta":
        children = list(_boxes(data, box.body + _VERSION_AND_FLAGS, box.end))
        _blank_items(data, {child.kind: child for child in children})
        for child in children:
            _clean(data, child)


def _blank_items(data: bytearray, meta: dict[bytes, _Box]) -> None:
    if b"iinf" not in meta:
        return
    unwanted = set(_thumbnails(data, meta[b"iref"])) if b"iref" in meta else set()
    listing = _Fields(data, meta[b"iinf"])
    listing.read(4 if listing.version else 2)  # the number of entries
    for box in _boxes(data, listing.position, meta[b"iinf"].end):
        entry = _Fields(data, box)
        item = entry.read(4 if entry.version > 2 else 2)
        entry.read(2)  # how the item is protected
        kind = entry.read(4).to_bytes(4)
        _blank(data, entry.position, box.end)  # its name
        if kind in _METADATA_ITEMS or item in unwanted:
            unwanted.add(item)
            # Decoders pass over an item of a kind that they do not know.
            data[entry.position - 4 : entry.position] = b"skip"
    for item, start, length in list(_extents(data, meta)):
        if item in unwanted:
            _blank(data, start, start + length)


def _thumbnails(data: bytearray, references: _Box) -> Iterator[int]:
    fields = _Fields(data, references)
    for box in _boxes(data, fields.position, references.end):
        if box.kind == b"thmb":
            yield int.from_bytes(data[box.body : box.body + (4 if fields.version else 2)])


def _extents(data: bytearray, meta: dict[bytes, _Box]) -> Iterator[tuple[int, int, int]]:
    """Each stretch of the file that holds an item: the item's number, the start and the length."""
    fields = _Fields(data, meta[b"iloc"])
    offset_size, length_size = divmod(fields.read(1), 16)
    base_size, index_size = divmod(fields.read(1), 16)
    number_size = 4 if fields.version > 1 else 2
    for _ in range(fields.read(number_size)):
        item = fields.read(number_size)
        is_in_meta = fields.version > 0 and fields.read(2) % 16 == 1
        fields.read(2)  # which file holds it
        base = fields.read(base_size) + (meta[b"idat"].body if is_in_meta else 0)
        for _ in range(fields.read(2)):
            fields.read(index_size if fields.version else 0)
            yield item, base + fields.read(offset_size), fields.read(length_size)


def _blank_box(data: bytearray, box: _Box) -> None:
    data[box.start + 4 : box.start + 8] = b"free"
    _blank(data, box.body, box.end)


def _blank(data: bytearray, start: int, end: int) -> None:
    data[start:end] = bytes(len(data[start:end]))
