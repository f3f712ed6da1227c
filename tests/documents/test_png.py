import io

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from drpixel.documents.png import encode_png


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.integers(1, 300), st.integers(1, 300), st.sampled_from(["grey", "one dot", "colour"]), st.integers(0, 999))
def test_pixels_come_back_exactly_and_only_grey_pages_lose_their_channels(height, width, kind, seed):
    random = np.random.default_rng(seed)
    pixels = random.integers(0, 256, (height, width, 3), np.uint8)
    if kind != "colour":
        pixels[:] = pixels[:, :, :1]
    if kind == "one dot":
        pixels[random.integers(height), random.integers(width), random.integers(3)] ^= 1
    image = Image.open(io.BytesIO(encode_png(pixels)))
    assert image.mode == ("L" if kind == "grey" else "RGB")
    assert np.array_equal(image.convert("RGB"), pixels)
