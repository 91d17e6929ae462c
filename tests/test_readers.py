import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from versions import is_before

from sklearn_stf.io import read_image, read_labels

PALETTE = np.uint8([[128, 0, 0], [0, 128, 0], [0, 0, 128]])
IDS = np.uint8([[0, 1, 2, 2], [2, 1, 0, 0]])


def noise(*shape, dtype=np.uint8):
    top = np.iinfo(dtype).max
    return np.random.default_rng(0).integers(top, size=shape, dtype=dtype)


def paletted(ids, palette):
    image = Image.fromarray(ids)
    image.putpalette(palette.tobytes())
    return image


@pytest.fixture
def write(tmp_path):
    """Write a Pillow image or an array with Pillow, or a ``.tif`` with tifffile."""

    def write(content, name="file.png", **options):
        path = tmp_path / name
        if path.suffix == ".tif":
            tifffile.imwrite(path, content, **options)
        elif isinstance(content, Image.Image):
            content.save(path, **options)
        else:
            Image.fromarray(content).save(path, **options)
        return path

    return write


@pytest.mark.parametrize("suffix", ["png", "bmp", "tiff", "webp"])
def test_the_format_comes_from_the_content(suffix, write, tmp_path):
    path = write(noise(5, 7, 3), f"a.{suffix}", lossless=True)
    assert_array_equal(read_image(path.rename(tmp_path / "a.jpg")), noise(5, 7, 3))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(("n", "kept"), [(1, 0), (2, 0), (3, ...), (4, slice(3))])
def test_png_keeps_its_depth_and_loses_its_alpha(dtype, n, kept, tmp_path):
    pixels = noise(5, 7, n, dtype=dtype)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    expected = pixels if kept is ... else pixels[..., kept]
    assert_array_equal(read_image(tmp_path / "a.png"), expected, strict=True)


@pytest.mark.parametrize("suffix", ["png", "gif", "bmp", "tiff"])
def test_a_palette_file_is_colours_as_an_image_and_indices_as_labels(suffix, write):
    path = write(paletted(IDS, PALETTE), f"a.{suffix}")
    assert_array_equal(read_image(path), PALETTE[IDS], strict=True)
    assert_array_equal(read_labels(path), IDS, strict=True)


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tiff"])
def test_one_bit_files(name, write):
    path = write(IDS > 0, name)
    assert_array_equal(read_image(path), (IDS > 0) * np.uint8(255), strict=True)
    assert_array_equal(read_labels(path), (IDS > 0) * np.uint8(1), strict=True)


@pytest.mark.parametrize("name", ["a.jpg", "a.tiff"])
def test_cmyk_becomes_rgb(name, write):
    path = write(Image.new("CMYK", (8, 8), (255, 100, 0, 51)), name)
    assert_allclose(read_image(path), np.full((8, 8, 3), (0, 124, 204)), atol=2)


@pytest.mark.parametrize("n_bands", [2, 3, 4, 9])
@pytest.mark.parametrize("layout", ["contig", "separate", "imagej", "default"])
def test_tiff_bands_come_last(n_bands, layout, write):
    pixels = noise(11, 13, n_bands, dtype=np.uint16)
    planes = np.moveaxis(pixels, -1, 0)
    options = {"photometric": "minisblack", "compression": "lzw", "byteorder": ">"}
    if layout == "default":  # Marks a fourth band as alpha; splits 2 or 9 into pages.
        path = write(pixels, "a.tif")
    elif layout == "imagej":
        path = write(planes, "a.tif", imagej=True, metadata={"axes": "CYX"})
    else:
        stored = pixels if layout == "contig" else planes
        path = write(stored, "a.tif", planarconfig=layout, **options)
    assert_array_equal(read_image(path), pixels, strict=True)


@pytest.mark.parametrize("shape", [(5, 7), (1, 5, 7), (5, 7, 1)])
def test_tiff_keeps_signed_floats(shape, write):
    pixels = noise(5, 7) - np.float32(100.5)
    path = write(pixels.reshape(shape), "a.tif")
    assert_array_equal(read_image(path), pixels, strict=True)


def test_tiff_loses_true_alpha_and_thumbnails(write):
    pixels = noise(6, 8, 4)
    pixels[..., 3] = 255 * (pixels[..., 3] > 50)
    write(pixels, "a.tif")
    path = write(pixels[:2, :2], "a.tif", append=True, subfiletype=1)
    assert_array_equal(read_image(path), pixels[..., :3])


def test_an_empty_fourth_band_hides_no_picture(write):
    pixels = noise(6, 8, 4) * np.uint8([1, 1, 1, 0])
    assert_array_equal(read_image(write(pixels, "a.tif")), pixels, strict=True)


def test_films_and_albums_are_refused(write):
    page = Image.fromarray(noise(20, 24))
    flipped, small = ImageOps.flip(page), page.resize((5, 5))
    for path in [
        write(noise(5, 20, 24), "film.tif", imagej=True, metadata={"axes": "TYX"}),
        write(noise(2, 5, 20, 24), "volumes.tif"),
        write(page, "sizes.tiff", save_all=True, append_images=[small]),
        write(page, "film.gif", save_all=True, append_images=[flipped]),
    ]:
        with pytest.raises(ValueError, match=rf"{path.name}.*(multi-page|animation)"):
            read_image(path)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_image_and_mask_turn_upright_together(orientation, write):
    exif = Image.Exif()
    exif[274] = orientation
    photo = write(noise(5, 7), "a.jpg", exif=exif)
    with Image.open(photo) as image:
        stored, upright = np.asarray(image), np.asarray(ImageOps.exif_transpose(image))
    assert_array_equal(read_image(photo), upright)
    for mask in [
        write(upright, "painted_in_a_viewer.png"),
        write(stored, "tagged.png", exif=exif),
        write(stored, "tagged.tif", extratags=[(274, "H", 1, orientation)]),
    ]:
        assert_array_equal(read_labels(mask), upright)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp", "a.gif"])
@pytest.mark.parametrize("share", [0, 0.002, 0.5])
def test_a_truncated_file_is_named(name, share, write):
    path = write(noise(64, 64, 3), name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=rf"Cannot read '.*{name}': \w"):
        read_image(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.png"):
        read_image(tmp_path / "gone.png")


def test_oversized_files_are_refused_from_their_header(write):
    png = write(IDS)
    content = bytearray(png.read_bytes())
    content[16:24] = struct.pack(">II", 50_000, 50_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    png.write_bytes(content)
    tif = write(IDS, "a.tif", metadata=None)
    with tifffile.TiffFile(tif, mode="r+") as tiff:
        for tag in "ImageWidth", "ImageLength", "RowsPerStrip":
            tiff.pages[0].tags[tag].overwrite(50_000)
    jpg = write(IDS, "a.jpg")
    sizes = struct.pack(">BHH", 8, *IDS.shape), struct.pack(">BHH", 8, 50_000, 50_000)
    jpg.write_bytes(jpg.read_bytes().replace(*sizes, 1))
    for path in png, tif, jpg:
        with pytest.raises(ValueError, match="50000 x 50000 pixels, over the limit"):
            read_image(path)


@pytest.mark.parametrize("suffix", ["png", "bmp", "gif", "jpg"])
def test_pillows_pixel_limit_neither_applies_nor_changes(suffix, write, monkeypatch):
    path = write(noise(20, 30, 3), f"a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert read_image(path).shape == (20, 30, 3)
    assert Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.skipif(is_before("pillow", "13.1"), reason="it had none for WebP")
def test_pillows_pixel_limit_is_named_where_it_applies(write, monkeypatch):
    path = write(noise(20, 30, 3), "a.webp")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with pytest.raises(ValueError, match="exceeds limit of 20 pixels"):
        read_image(path)
    assert Image.MAX_IMAGE_PIXELS == 10


def test_decoders_are_imported_on_first_use():
    code = "import sys, sklearn_stf.io; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    libraries = "PIL.Image", "tifffile", "imagecodecs", "rasterio", "pycocotools"
    assert not {*libraries} & set(modules)


@pytest.mark.parametrize(
    ("stored", "name", "void", "expected"),
    [
        (np.uint8([[0, 255]]), "a.png", None, [[0, 255]]),
        (np.uint8([[0, 200, 255]]), "a.png", 255, [[0, 200, -1]]),
        (np.uint16([[7, 1000, 65535]]), "a.png", 7, [[-1, 1000, 65535]]),
        (np.uint8([[[3] * 3, [9] * 3]]), "a.png", 9, [[3, -1]]),
        (np.uint8([[3, 9]]), "a.png", (9, 9, 9), [[3, -1]]),
        (np.float32([[-1, 4]]), "a.tif", None, [[-1, 4]]),
        (np.uint32([[0, 2**31]]), "a.tif", 0, [[-1, 2**31]]),
    ],
)
def test_stored_ids(stored, name, void, expected, write):
    labels = read_labels(write(stored, name), void=void)
    assert labels.dtype.kind in "iu"
    assert labels.tolist() == expected


@pytest.mark.parametrize(
    ("palette", "void", "ids"),
    [
        (PALETTE, None, [0, 1, 2]),
        (PALETTE, 1, [0, -1, 2]),
        (PALETTE[1:].tolist(), (128, 0, 0), [-1, 0, 1]),
        ({7: (128, 0, 0), 1000: (0, 128, 0), -1: (0, 0, 128)}, None, [7, 1000, -1]),
        ({(128, 0, 0): 5, (0, 128, 0): 5, (0, 0, 128): 2}, None, [5, 5, 2]),
    ],
)
def test_colours_become_ids(palette, void, ids, write):
    # The second file's own indices run backwards, and must not matter.
    for content in PALETTE[IDS], paletted(2 - IDS, PALETTE[::-1]):
        labels = read_labels(write(content), palette, void)
        assert_array_equal(labels, np.take(ids, IDS))


def test_void_is_an_id_or_else_an_index_that_the_palette_lacks(write):
    path = write(paletted(2 - IDS, PALETTE[::-1]))
    assert_array_equal(read_labels(path, PALETTE, 0), np.take([-1, 1, 2], IDS))
    assert_array_equal(read_labels(path, PALETTE[:2], 0), np.take([-1, 1, -1], IDS))


@pytest.mark.parametrize(
    ("stored", "name", "options", "message"),
    [
        (PALETTE[IDS], "a.png", {}, r"\(128, 0, 0\).*Pass palette="),
        (PALETTE[IDS], "a.png", {"palette": PALETTE[:2]}, r"\[\(0, 0, 128\)\] that"),
        (PALETTE[IDS], "a.jpg", {"palette": PALETTE}, r"\(\d+, \d+, \d+\).*JPEG"),
        (IDS * 127, "a.jpg", {}, "JPEG"),
        (IDS / 2, "a.tif", {}, "whole numbers.*holds 0.5"),
        (IDS.astype("u2"), "a.png", {"palette": PALETTE}, "8-bit RGB"),
        (IDS, "a.png", {"palette": PALETTE[[0, 0]]}, "each colour once"),
        (IDS, "a.png", {"palette": {"cow": (0, 0, 0)}}, "integer id"),
        (IDS, "a.png", {"palette": PALETTE / 255}, "integers up to 255"),
        (IDS, "a.png", {"void": (0, 255)}, "void takes"),
        (IDS, "a.png", {"void": "black"}, "void must be"),
    ],
)
def test_bad_masks_are_explained(stored, name, options, message, write):
    with pytest.raises(ValueError, match=f"{name}' as labels: .*{message}"):
        read_labels(write(stored, name), **options)


@pytest.mark.parametrize("code", ["-9999", "-3.4028234663852886e+38", "0"])
def test_no_data_of_a_geotiff_becomes_nan(code, tmp_path):
    heights = np.float32([[12.5, float(code)], [3, 4]])
    tifffile.imwrite(tmp_path / "a.tif", heights, extratags=[(42113, "s", 0, code)])
    assert_array_equal(read_image(tmp_path / "a.tif"), [[12.5, np.nan], [3, 4]])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.gif", {}),
        ("a.webp", {"lossless": 1}),
        ("a.webp", {"lossless": 1, "icc_profile": b"0" * 99}),
    ],
)
def test_grey_ids_survive_any_lossless_format(name, options, write):
    assert_array_equal(read_labels(write(IDS * 100, name, **options)), IDS * 100)


def test_white_is_zero_inverts_a_picture_but_not_ids(write):
    path = write(IDS, "a.tif", photometric="miniswhite")
    assert_array_equal(read_image(path), 255 - IDS)
    assert_array_equal(read_labels(path), IDS)


@pytest.mark.parametrize(("mode", "space"), [("YCbCr", "YCBCR"), ("LAB", "CIELAB")])
def test_other_colour_spaces_are_not_taken_for_rgb(mode, space, write):
    with pytest.raises(ValueError, match=f"its colours are {space}"):
        read_image(write(Image.new(mode, (4, 4)), "a.tiff"))


def test_many_bands_written_as_slender_pages(write):
    pixels = noise(70, 80, 31)
    assert_array_equal(read_image(write(pixels, "a.tif")), pixels)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_strokes_on_a_transparent_layer(name, write):
    layer = np.uint8([[[0, 0, 0, 0], [128, 0, 0, 255]]])
    assert read_labels(write(layer, name), PALETTE, (0, 0, 0)).tolist() == [[-1, 0]]
    layer[0, 1, 0] = 0
    assert read_labels(write(layer, name)).tolist() == [[-1, 0]]


@pytest.mark.parametrize("code", ["", "-1.#INF"])
def test_an_unreadable_no_data_code_is_ignored(code, write):
    path = write(IDS * 1.0, "a.tif", extratags=[(42113, "s", 0, code)])
    assert_array_equal(read_image(path), IDS)


@pytest.mark.skipif(
    is_before("tifffile", "2026.3.3") or is_before("imagecodecs", "2026.3.6"),
    reason="they refuse fax compression",
)
def test_one_bit_with_white_as_zero(write):
    path = write(IDS > 0, "a.tiff", compression="group4", tiffinfo={262: 0})
    assert_array_equal(read_image(path), 255 * (IDS > 0))
    assert_array_equal(read_labels(path, [(0, 0, 0), (255, 255, 255)]), IDS > 0)


def test_a_bmp_of_eight_bits_and_two_colours(write):
    path = write(paletted(IDS // 2, np.uint8([[0] * 3, [255] * 3])), "a.bmp")
    if is_before("pillow", "13.1"):
        with pytest.raises(ValueError, match="Upgrade Pillow"):
            read_labels(path)
    else:
        assert_array_equal(read_labels(path), IDS // 2)


@pytest.mark.parametrize("flavour", ["imagej", "ome"])
def test_a_microscopes_lookup_table_is_not_applied(flavour, write):
    green = np.outer([0, 257, 0], range(256)).astype(np.uint16)
    for display in {"colormap": green}, {"photometric": "miniswhite"}:
        path = write(IDS, "a.tif", **{flavour: True}, **display)
        assert_array_equal(read_image(path), IDS)


def test_npy_files(tmp_path):
    np.save(path := tmp_path / "a.npy", IDS.astype(int) - 1)
    assert_array_equal(read_labels(path, void=1), np.take([-1, 0, -1], IDS))
    for content in {"masks": IDS}, IDS[0]:
        np.save(path, content)
        with pytest.raises(ValueError, match=r"a\.npy.*(Python objects|of shape)"):
            read_labels(path)


def test_no_flipped_bit_of_a_png_gives_other_labels(write):
    content = (path := write(IDS)).read_bytes()
    for at in range(8, len(content) - 12):
        path.write_bytes(content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        with pytest.raises(ValueError, match="Cannot read"):
            read_labels(path)


@pytest.mark.parametrize("options", [{"progressive": True}, {"exif": b"Exif\0\0odd"}])
def test_jpeg_equals_pillows(options, write):
    with Image.open(path := write(noise(20, 30, 3), "a.jpg", **options)) as image:
        assert_allclose(read_image(path), image, atol=1)


@pytest.mark.parametrize(
    ("name", "key"), [("a.png", 0), ("a.png", b"\0\xff\x80"), ("a.gif", 0)]
)
def test_the_transparent_entry_of_a_palette_is_unlabelled(name, key, tmp_path):
    paletted(IDS, PALETTE).save(path := tmp_path / name, transparency=key)
    assert_array_equal(read_labels(path), np.take([-1, 1, 2], IDS))
    assert_array_equal(read_labels(path, PALETTE[1:]), np.take([-1, 0, 1], IDS))
    assert_array_equal(read_image(path), PALETTE[IDS])


@pytest.mark.parametrize(
    ("dtype", "void"), [("u1", 255), ("u1", (9, 9, 9)), ("u2", 65535)]
)
def test_void_gives_room_for_minus_one_even_if_the_file_has_none(dtype, void, tmp_path):
    Image.fromarray(IDS.astype(dtype)).save(tmp_path / "mask.png")
    labels = read_labels(tmp_path / "mask.png", void=void)
    assert np.where(IDS == 2, -1, labels).tolist() == [[0, 1, -1, -1], [-1, 1, 0, 0]]
