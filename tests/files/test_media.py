"""Media leave a study without metadata, and only those that browsers can play enter one."""

import base64
import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps, ImageSequence, PngImagePlugin

import triplet_pald as tp
from tests.files.recordings import AUTHOR, played, recording
from triplet_pald.files.item_lists import read_items
from triplet_pald.media.metadata import same_content, without_metadata
from triplet_pald.report.page_data import sheet
from triplet_pald.report.scene import thumbnail

SECRET = AUTHOR.encode()
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def photo(kind, *, frames=1, mode="RGB", **options):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x0112], exif[0x013B] = 6, AUTHOR
    exif.get_ifd(0x8825).update({1: "N", 2: (48.0, 51.0, 27.0), 27: SECRET})
    text.add_text("Author", AUTHOR)
    text.add_itxt("Place", AUTHOR)
    noise = np.random.default_rng(0).integers(0, 255, (frames, 24, 40, 3), np.uint8)
    first, *rest = (Image.fromarray(pixels).convert(mode) for pixels in noise)
    options |= {"exif": exif.tobytes(), "xmp": b"<x>%s</x>" % SECRET, "comment": SECRET, "pnginfo": text}
    first.save(
        file := io.BytesIO(), kind, icc_profile=PROFILE, save_all=bool(rest), append_images=rest, **options
    )
    return file.getvalue() + b"trailing " + SECRET


def shown(media):
    with Image.open(io.BytesIO(media)) as image:
        profile, loop = image.info.get("icc_profile"), image.info.get("loop")
        frames = [ImageOps.exif_transpose(frame).convert("RGBA") for frame in ImageSequence.Iterator(image)]
    return profile, loop, [(frame.size, frame.tobytes()) for frame in frames]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP", "TIFF")),
        *((kind, {"frames": 3, "loop": 2}) for kind in ("PNG", "WEBP", "GIF", "AVIF")),
        *((kind, {"mode": "RGBA"}) for kind in ("PNG", "WEBP", "AVIF")),
        ("JPEG", {"progressive": True, "restart_marker_blocks": 1}),
        ("JPEG", {"mode": "CMYK"}),
    ],
)
def test_an_image_loses_its_metadata_and_looks_the_same(kind, options):
    original = photo(kind, **options)
    bare = without_metadata(original, f"image/{kind.lower()}")
    assert SECRET not in bare
    assert not Image.open(io.BytesIO(bare)).getexif().get_ifd(0x8825)
    assert shown(bare) == shown(original)


def test_a_second_picture_within_a_photo_is_dropped():
    original = photo("MPO", frames=2)
    bare = without_metadata(original, "image/jpeg")
    assert SECRET not in bare
    assert shown(bare)[2] == shown(original)[2][:1]


def test_a_drawing_loses_its_metadata_and_that_of_its_photos():
    embedded = base64.b64encode(photo("PNG")).decode()
    svg = f"""<?xml version="1.0"?><!-- {AUTHOR} --><!DOCTYPE svg [<!ENTITY who "{AUTHOR}">]>
    <svg xmlns="http://www.w3.org/2000/svg" xmlns:e="urn:editor" e:file="/home/{AUTHOR}" viewBox="0 0 40 40">
    <title>&who;</title><metadata>{AUTHOR}</metadata><e:view>{AUTHOR}</e:view>
    <style>/* {AUTHOR} */ circle {{ fill: red }}</style><circle r="9"/><image href="file:///{AUTHOR}.png"/>
    <image x="9" width="30" height="30" href="data:image/png;base64,{embedded}"/>
    </svg>""".encode()
    bare = without_metadata(svg, "image/svg+xml")
    assert SECRET not in bare + base64.b64decode(bare.split(b"base64,")[1].split(b'"')[0])
    assert thumbnail(bare, "image/svg+xml", 40).tobytes() == thumbnail(svg, "image/svg+xml", 40).tobytes()


def test_thumbnails_are_upright_and_carry_nothing():
    small = thumbnail(photo("JPEG"), "image/jpeg", 40)
    assert small.getpixel((2, 20)) == (255, 255, 255) != small.getpixel((20, 2))
    assert not small.info and SECRET not in sheet([small])


def test_thumbnails_apply_the_colour_profile():
    swapped = PROFILE.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    Image.new("RGB", (8, 8), "red").save(file := io.BytesIO(), "PNG", icc_profile=swapped)
    assert thumbnail(file.getvalue(), "image/png", 8).getpixel((4, 4)) == pytest.approx((0, 0, 255), abs=2)


PLAYABLE = {
    "a.mp4": {"container": "mp4", "video": "libx264", "audio": "aac", "rotation": 90},
    "a.mov": {"container": "mov", "video": "libx264"},
    "a.webm": {"container": "webm", "video": "libvpx-vp9", "audio": "libopus"},
    "a.m4a": {"container": "ipod", "audio": "aac"},
    "a.mp3": {"container": "mp3", "audio": "libmp3lame"},
    "a.flac": {"container": "flac", "audio": "flac"},
    "a.opus": {"container": "ogg", "audio": "libopus"},
    "a.oga": {"container": "ogg", "audio": "flac"},
    "a.wav": {"container": "wav", "audio": "pcm_s16le"},
}
UNPLAYABLE = {
    "prores.mov": {"container": "mov", "video": "prores", "pixels": "yuv422p10le", "audio": "aac"},
    "part2.mp4": {"container": "mp4", "video": "mpeg4", "audio": "aac"},
    "deep.mp4": {"container": "mp4", "video": "libx264", "pixels": "yuv444p"},
    "dolby.mp4": {"container": "mp4", "video": "libx264", "audio": "ac3"},
    "film.ogv": {"container": "ogg", "video": "libvpx"},
    "lossless.m4a": {"container": "ipod", "audio": "alac"},
    "adpcm.wav": {"container": "wav", "audio": "adpcm_ms"},
}


@pytest.mark.parametrize("name", [*PLAYABLE, *UNPLAYABLE])
def test_a_recording_loses_its_tags_and_plays_the_same(name):
    original = recording(**(PLAYABLE | UNPLAYABLE)[name])
    bare = without_metadata(original, "video/any")
    assert SECRET in original
    assert not any(mark in bare for mark in (SECRET, b"48.8577", b"loci"))
    assert played(bare) == played(original)
    assert bare == without_metadata(original, "video/any")


def test_playable_recordings_are_taken(saved, tmp_path):
    for name, options in PLAYABLE.items():
        saved(recording(**options), f"set/{name}")
    saved(recording("webm", audio="libopus"), "set/sound.webm")
    types = {item.id: item.media_type for item in read_items(tmp_path / "set")}
    assert types.keys() == {*PLAYABLE, "sound.webm"}
    assert (types["a.webm"], types["sound.webm"]) == ("video/webm", "audio/webm")


@pytest.mark.parametrize("name", UNPLAYABLE)
def test_other_recordings_are_refused_with_their_conversion(saved, name):
    path = saved(recording(**UNPLAYABLE[name]), f"set/{name}")
    with tp.Study() as study:
        for given in (
            path.parent,
            [path],
            {"x": path},
            [tp.Item(name, None, path.read_bytes(), "video/mp4")],
        ):
            with pytest.raises(tp.TripletPaldError, match=rf"{name} holds .* ffmpeg -i \S*{name} "):
                study.add_items(given)


def test_a_theora_video_is_refused_with_its_conversion():
    # One grey frame: ffmpeg -f lavfi -i color=c=gray:s=16x16:r=1:d=1 -c:v libtheora theora.ogv
    with tp.Study() as study:
        with pytest.raises(
            tp.TripletPaldError, match=r"(?i)theora\.ogv holds .*theora.* ffmpeg -i \S*theora\.ogv "
        ):
            study.add_items([Path(__file__).with_name("theora.ogv")])
        assert not study.items


def test_an_archive_has_no_metadata_and_still_matches_its_study(tmp_path):
    items = [
        tp.Item("photo", None, photo("JPEG"), "image/jpeg"),
        tp.Item("film", None, recording(**PLAYABLE["a.mp4"]), "video/mp4"),
        tp.Item("sound", None, recording("webm", audio="libopus"), "audio/webm"),
    ]
    with tp.Study() as study, tp.Study() as copy:
        study.add_items(items)
        study.export(tmp_path / "study.zip")
        copy.import_answers(tmp_path / "study.zip")
        assert all(same_content(item, copy.items[item.id]) for item in items)
    with zipfile.ZipFile(tmp_path / "study.zip") as archive:
        assert not any(SECRET in archive.read(name) for name in archive.namelist())
    assert not same_content(items[0], items[0]._replace(media=photo("JPEG", quality=20)))


def test_what_cannot_be_cleaned_is_not_published():
    with pytest.raises(tp.TripletPaldError, match="damaged"):
        without_metadata(recording(**PLAYABLE["a.mp4"])[:200], "video/mp4")
