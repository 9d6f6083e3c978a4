from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import triplet_pald as tp
from triplet_pald.report.scene import thumbnail

SVG = "image/svg+xml"


def drawing(content, size='viewBox="0 0 20 10"'):
    namespaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f"<svg {namespaces} {size}>{content}</svg>".encode()


@pytest.mark.parametrize("size", ['viewBox="0 0 20 10"', 'width="2cm" height="1cm" viewBox="0 0 20 10"'])
def test_a_drawing_keeps_its_shape(size):
    content = '<defs><rect id="r" width="20" height="10" fill="red"/></defs><use xlink:href="#r"/>'
    small = thumbnail(drawing(content, size), SVG, 48)
    assert (small.getpixel((24, 24)), small.getpixel((24, 2))) == ((255, 0, 0), (255, 255, 255))


@pytest.mark.parametrize("attribute", ["href", "xlink:href"])
def test_a_drawing_cannot_show_a_file_of_this_machine(tmp_path, attribute):
    Image.new("RGB", (20, 10), "blue").save(private := tmp_path / "private.png")
    small = thumbnail(drawing(f'<image {attribute}="{private}" width="20" height="10"/>'), SVG, 48)
    assert small.getcolors() == [(48 * 48, (255, 255, 255))]


def test_sixteen_bit_greys_stay_grey():
    Image.fromarray(np.full((8, 8), 0x8080, np.uint16)).save(png := BytesIO(), "PNG")
    assert thumbnail(png.getvalue(), "image/png", 48).getpixel((24, 24)) == (128, 128, 128)


def test_a_result_keeps_its_images_once_its_study_in_memory_is_closed():
    with tp.Study() as study:
        study.add_items([tp.Item(name, None, drawing('<circle r="5"/>'), SVG) for name in "abcd"])
        study.collect(tp.by_vectors([0, 1, 5, 7]))
        result = study.analyze()
    assert '"pictured":[0,1,2,3]' in result.to_html()
