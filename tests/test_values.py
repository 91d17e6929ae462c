"""Pixel values become the same bytes in any form, or their scale is refused."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from skimage import data

from sklearn_stf._data import ValueRange, check_images

PHOTO = data.astronaut()[::8, ::8]
FORMS = {
    "uint8": lambda image: image,
    "uint16": lambda image: image * np.uint16(257),
    "big-endian": lambda image: (image * np.uint16(257)).astype(">u2"),
    "12-bit": lambda image: image * np.uint16(16),
    "8-bit in uint16": lambda image: image.astype(np.uint16),
    "int64": lambda image: image.astype(np.int64),
    "float 0..1": lambda image: image / 255,
    "float32 0..1": lambda image: np.asfortranarray(image / 255, np.float32),
    "float 0..255": lambda image: image.astype(float),
}


def learn(*images):
    return ValueRange.learn(check_images(images))


def convert(value_range, image):
    return value_range.to_bytes(value_range.open(check_images([image]), 0).read())[0]


@pytest.mark.parametrize(
    "form",
    [*FORMS.values(), lambda x: x * np.int16(3) - 500, lambda x: x * 1e-9 - 1e-7],
)
@pytest.mark.parametrize("picture", [PHOTO, PHOTO // 8], ids=["bright", "dim"])
def test_rescaled_copies_give_the_same_bytes(form, picture):
    expected = convert(learn(picture), picture)
    assert np.ptp(expected) == 255
    assert_array_equal(convert(learn(form(picture)), form(picture)), expected)


def test_photo_keeps_its_bytes():
    photo = np.ascontiguousarray(PHOTO // [2, 2, 5] + 20, np.uint8)
    assert learn(photo).to_bytes(photo)[0] is photo
    assert_array_equal(convert(learn(photo / 255), photo / 255), photo)


SAME_SCALE = [
    {"uint8", "uint16", "big-endian", "float 0..1", "float32 0..1"},
    {"uint8", "int64"},
    {"8-bit in uint16", "int64"},
    {"float 0..255", "int64"},
]


@pytest.mark.parametrize("given", FORMS)
@pytest.mark.parametrize("trained", FORMS)
def test_another_form_gives_the_same_bytes_or_an_error(trained, given):
    value_range, image = learn(FORMS[trained](PHOTO)), FORMS[given](PHOTO)
    if trained == given or any({trained, given} <= forms for forms in SAME_SCALE):
        assert_array_equal(convert(value_range, image), PHOTO)
    else:
        with pytest.raises(ValueError, match=r"image 0 .* scale cannot be known"):
            convert(value_range, image)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("dark", [PHOTO // 40, PHOTO // 200, PHOTO * 0])
def test_dark_image_of_the_training_form_works(form, dark):
    assert_array_equal(convert(learn(form(PHOTO)), form(dark)), dark)


def test_dim_floats_up_to_255_refuse_their_copy_up_to_one():
    with pytest.raises(ValueError, match="scale cannot be known"):
        convert(learn(PHOTO // 10 * 1.0), PHOTO // 10 / 255)


def test_grey_file_stored_as_rgb_suits_a_grey_model(tmp_path):
    Image.fromarray(PHOTO[..., [0] * 3]).save(tmp_path / "grey.png")
    found = convert(learn(PHOTO[..., 0]), tmp_path / "grey.png")
    assert_array_equal(found, PHOTO[..., :1])


@pytest.mark.parametrize("image", [PHOTO / 127.5 - 1, (PHOTO - 120.0) / 60])
def test_centred_copies_of_a_picture_are_refused(image):
    with pytest.raises(ValueError, match="scale cannot be known"):
        convert(learn(PHOTO / 255), image)


def test_an_empty_field_passes_however_bright_the_training_images_were():
    rng = np.random.default_rng(0)
    cells, empty = rng.poisson(500, (2, 64, 64)).astype(np.uint16)
    cells[:20] += 30_000
    assert convert(learn(cells), empty).max() < 5


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "forms",
    [("int64", "uint16"), ("uint8", "8-bit in uint16"), ("uint8", "float 0..255")],
)
def test_training_forms_on_different_scales_are_refused_in_any_order(forms, order):
    with pytest.raises(ValueError, match="scale cannot be known"):
        learn(*[FORMS[form](PHOTO) for form in forms[::order]])


def test_mixed_training_forms():
    mixed = learn(PHOTO, PHOTO / 255, PHOTO * np.uint16(257))
    assert_array_equal(convert(mixed, PHOTO / 255), PHOTO)
    with pytest.raises(ValueError, match="scale cannot be known"):
        convert(learn(PHOTO / 255, PHOTO * 1.0), PHOTO / 255)


def test_hot_pixel_costs_little_contrast():
    images = np.random.default_rng(0).integers(100, 900, (8, 32, 32), dtype=np.uint16)
    hot = images.copy()
    hot[:, 3, 4] = 65535
    assert np.ptp(convert(learn(*hot), images[0])) > 200
    assert convert(learn(*images), hot[0])[3, 4] == 255


@pytest.mark.parametrize(
    ("dtype", "code"), [("i2", -9999), ("i2", -32768), ("u2", 65535), ("f4", -3.4e38)]
)
def test_code_for_no_data_costs_little_contrast(dtype, code):
    image = np.random.default_rng(0).integers(100, 3000, (64, 64)).astype(dtype)
    image[:20] = code
    values = convert(learn(image), image)
    assert np.ptp(values[20:]) > 180
    assert values[0, 0] not in values[20:]


def test_rare_bright_structure_stays_distinct_and_may_fill_an_image():
    images = np.random.default_rng(0).normal(100, 5, (32, 128, 128))
    images[0, 50:52] = 5000
    values = convert(learn(*images), images[0])[..., 0]
    assert np.array_equal(values == 255, images[0] == 5000)
    assert values[:50].std() > 20


def test_faint_float_image_with_one_bright_speck_is_on_scale():
    image = np.random.default_rng(0).random((300, 300, 3))
    image[7, 7] = 200
    assert convert(learn(PHOTO * 1.0), image)[7, 7].tolist() == [200] * 3


def test_each_channel_has_its_own_range():
    image = np.dstack([PHOTO[..., 0] * 1e-4, PHOTO[..., 0] * 9.5, PHOTO[..., 0] * 0])
    assert_array_equal(convert(learn(image), image), PHOTO[..., :1] * [1, 1, 0])


@pytest.mark.parametrize("dtype", [*"?bBhHiIqQefdg", ">i4", ">f4"])
def test_to_bytes_equals_numpy(dtype):
    low, high = np.array([3.0, -5]), np.array([90.0, 102])
    stack = np.random.default_rng(0).uniform(0, 120, (3, 7, 9, 2)).astype(dtype)
    expected = np.rint((stack.astype(float) - low) / (high - low) * 255 + 1 / 1024)
    value_range = ValueRange(low, high, 0.0, 1.0, "table")
    for part in [(), 1, (1, 2), (1, 2, 3), np.s_[:, ::-2, 1:4], np.s_[:0]]:
        values, missing = value_range.to_bytes(stack[part])
        assert_array_equal(values, expected[part].clip(0, 255))
        assert values.flags.c_contiguous
        assert missing is None


def test_non_finite_pixels_are_flagged():
    image = PHOTO / 255
    image[:20, :, 1], image[30, 30, 0] = np.nan, -np.inf
    values, missing = learn(image).to_bytes(image)
    assert_array_equal(missing, ~np.isfinite(image).all(axis=-1))
    assert_array_equal(values[~missing], PHOTO[~missing])
    with pytest.raises(ValueError, match="finite"):
        learn(image[:20])


def test_table_uses_every_row_and_is_never_rescaled():
    table = np.zeros((100_000, 2), np.uint8)
    table[:, 0], table[77_777, 1] = np.arange(len(table)) % 11, 4
    value_range = ValueRange.learn(check_images(table))
    stack = value_range.read_stack(check_images([[2.0, 4.0], [1e6, 0]]))
    assert value_range.to_bytes(stack)[0].ravel().tolist() == [51, 255, 255, 0]


def test_a_grey_image_stands_for_rgb_but_not_for_other_bands():
    value_range = learn(PHOTO[..., 0], PHOTO)
    assert_array_equal(convert(value_range, PHOTO[..., 0]), PHOTO[..., [0] * 3])
    with pytest.raises(ValueError, match=r"3 channel\(s\), but image 0 has 1"):
        convert(replace(value_range, is_rgb=False), PHOTO[..., 0])
    with pytest.raises(ValueError, match=r"3 channel\(s\), but image 1 has 2"):
        learn(PHOTO, PHOTO[..., :2])


def test_photos_follow_scikit_image():
    photos = ValueRange.photos()
    assert_array_equal(convert(photos, PHOTO[..., 0] / 255), PHOTO[..., [0] * 3])
    for image in [PHOTO * 1.0, PHOTO / 127.5 - 1, PHOTO.astype(np.uint16)]:
        with pytest.raises(ValueError, match="scikit-image's convention"):
            convert(photos, image)
    with pytest.raises(ValueError, match="alpha"):
        convert(photos, PHOTO[..., [0, 1, 2, 0]])


@pytest.mark.parametrize(
    "damage",
    [
        {"low": np.zeros(2)},
        {"low": np.zeros(3, int)},
        {"high": np.zeros(3)},
        {"high": np.full(3, np.inf)},
        {"floor": np.nan},
        {"kind": "complex"},
    ],
)
def test_damaged_range_is_refused(damage):
    with pytest.raises(ValueError, match="ValueRange do not fit"):
        replace(ValueRange.photos(), **damage)


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_no_training_image_is_too_dark_wherever_it_stands(dtype):
    bright = np.random.default_rng(0).integers(9000, 60_000, (64, 64)).astype(dtype)
    dark = bright // 30
    for i in range(6):
        images = [bright] * 40
        images[i] = dark
        assert convert(learn(*images), dark).max() < 10
    with pytest.raises(ValueError, match="merely dark"):
        convert(learn(*[bright] * 40), dark)
    assert convert(learn(bright / 65535), dark / 65535).max() < 10
