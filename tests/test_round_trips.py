"""What GDAL, tifffile and Pillow write reads back right, or is refused with a cause."""

import warnings

import numpy as np
import pytest
import tifffile
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from sklearn_stf._data._formats import decode
from sklearn_stf._data._gaps import as_floats
from sklearn_stf.io import read_image, read_labels

rasterio = pytest.importorskip("rasterio")
pytestmark = pytest.mark.filterwarnings(
    "ignore::rasterio.errors.NotGeoreferencedWarning"
)

DTYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "i8", "f4", "f8"]
SHAPE = 33, 47
GAPS = np.indices(SHAPE).max(axis=0) < 20  # which fill a tile

one_of = st.sampled_from
examples = settings(max_examples=300, derandomize=True, deadline=None)


@pytest.fixture(scope="module")
def new_path(tmp_path_factory):
    return lambda suffix: tmp_path_factory.mktemp("file") / f"a.{suffix}"


def blocks(dtype, n_bands, top=100):
    """Return whole numbers from 1 to ``top``, smooth enough for JPEG."""
    levels = np.random.default_rng(0).integers(1, top + 1, (3, 3, n_bands))
    return levels.repeat(16, 0).repeat(16, 1)[: SHAPE[0], : SHAPE[1]].astype(dtype)


def write_with_gdal(
    path, pixels, mask=None, overviews=False, driver="GTiff", **options
):
    options |= dict(zip(["height", "width", "count"], pixels.shape, strict=True))
    with rasterio.open(path, "w", driver, dtype=pixels.dtype, **options) as file:
        file.write(np.moveaxis(pixels, -1, 0))
        if mask is not None:
            file.write_mask(mask)
        if overviews:
            file.build_overviews([2])
    return path


def assert_reads_back(path, stored, gaps=False, shown=None, atol=0):
    shown, gaps = stored if shown is None else shown, np.atleast_3d(gaps)
    image = np.ma.atleast_3d(read_image(path))
    assert image.dtype == shown.dtype
    assert_allclose(as_floats(image), np.where(gaps, np.nan, shown), rtol=0, atol=atol)
    if atol:
        with pytest.raises(ValueError, match="Lossy compression"):
            read_labels(path)
    elif stored.shape[2] == 1:
        expected = np.where(gaps, -1, stored.astype(float))
        assert_array_equal(read_labels(path), expected[..., 0])
    elif stored.shape[2] <= 4 or not decode(path).is_bare:  # or it may be a volume's
        with pytest.raises(ValueError, match=r"instead of ids|one channel of ids"):
            read_labels(path)


@examples
@given(
    dtype=one_of(DTYPES),
    n_bands=one_of([1, 1, 2, 3, 4, 7]),
    compress=one_of([None, "lzw", "deflate", "zstd", "packbits", "lzma", "lerc"]),
    interleave=one_of(["pixel", "band"]),
    flags=st.sets(one_of(["tiled", "sparse_ok", "bigtiff", "overviews"])),
    endianness=one_of(["little", "big"]),
    gaps=one_of([None, "zero", "lowest", "highest", "nan", "inner mask", "outer mask"]),
)
def test_gdal(new_path, dtype, n_bands, flags, gaps, **options):
    pixels, is_float = blocks(dtype, n_bands), dtype[0] == "f"
    if options["compress"] == "lerc" and (
        dtype == "i8" or options["endianness"] == "big"
    ):
        reject()  # which LERC cannot hold
    limits = (np.finfo if is_float else np.iinfo)("i4" if dtype == "i8" else dtype)
    codes = {"zero": 0, "lowest": limits.min, "highest": limits.max}
    codes["nan"] = np.nan if is_float else 101
    if gaps in codes:
        pixels[GAPS] = options["nodata"] = float(codes[gaps])
    elif gaps:
        options["mask"] = ~GAPS
    options |= dict.fromkeys(flags, "yes") | {"blockxsize": 16, "blockysize": 16}
    options["tiled"] = "tiled" in flags
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=gaps != "outer mask"):
        path = write_with_gdal(new_path("tif"), pixels, **options)
    assert_reads_back(path, pixels, GAPS & bool(gaps))


@pytest.mark.parametrize(
    ("n_bands", "options"),
    [
        *[(n, {"interleave": way}) for n in (1, 2, 3, 4) for way in ("pixel", "band")],
        (3, {"photometric": "minisblack"}),
        (3, {"photometric": "minisblack", "interleave": "band"}),
        (3, {"compress": "webp"}),
    ],
)
def test_gdal_with_loss(new_path, n_bands, options):
    options = {"compress": "jpeg"} | options
    path = write_with_gdal(new_path("tif"), blocks("u1", n_bands), **options)
    with rasterio.open(path) as file:
        expected = np.moveaxis(file.read(), 0, -1)
    assert_allclose(np.atleast_3d(read_image(path)), expected, atol=3)
    with pytest.raises(ValueError, match=r"Lossy compression|one channel of ids"):
        read_labels(path)


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize(
    ("driver", "bits"),
    [("PNG", n) for n in (2, 4, 8, 16)] + [("GTiff", n) for n in (1, 2, 3, 4, 12)],
)
def test_gdal_at_any_depth(new_path, driver, bits, has_gaps):
    pixels = blocks("u1" if bits <= 8 else "u2", 1, top=2**bits - 1) - 1
    pixels[GAPS] = 2**bits - 1
    options = {
        "driver": driver,
        "nbits": bits,
        "nodata": 2**bits - 1 if has_gaps else None,
    }
    path = write_with_gdal(new_path(driver), pixels, **options)
    assert_array_equal(
        read_labels(path), np.where(GAPS & has_gaps, -1, pixels[..., 0].astype(int))
    )
    shown = np.rint(pixels * (255 / (2**bits - 1))) if bits < 8 else pixels
    image = np.ma.atleast_3d(read_image(path))
    assert_array_equal(image.data[..., 0], shown[..., 0])
    assert np.ma.is_masked(image) == (has_gaps and driver == "GTiff")


@examples
@given(
    dtype=one_of([*DTYPES, "u8", "f2"]),
    n_bands=one_of([1, 1, 2, 3, 4, 7]),
    layout=one_of(["default", "contig", "separate", "imagej", "ome"]),
    compression=one_of([None, "zlib", "lzw", "zstd", "packbits"]),
    tile=one_of([None, (16, 16)]),
    byteorder=one_of("<>"),
)
def test_tifffile(new_path, dtype, n_bands, layout, **options):
    stored = pixels = blocks(dtype, n_bands)
    if layout in ("imagej", "ome") and dtype not in ("u1", "u2", "i2", "f4"):
        reject()
    if n_bands == 1:
        stored = pixels[..., 0]
    elif layout in ("contig", "separate"):
        options |= {"planarconfig": layout, "photometric": "minisblack"}
    if layout in ("imagej", "ome"):
        options |= {layout: True, "metadata": {"axes": "CYX"}}
    if layout in ("imagej", "ome") or (layout == "separate" and n_bands > 1):
        stored = np.moveaxis(pixels, -1, 0)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        tifffile.imwrite(path := new_path("tif"), stored, **options)
    assert_reads_back(path, pixels)


@examples
@given(
    mode=one_of(["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "I;16", "I", "F"]),
    suffix=one_of(["png", "bmp", "tif", "tif", "webp"]),
    compression=one_of(["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"]),
)
def test_pillow(new_path, mode, suffix, compression):
    if mode not in {
        "png": ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"],
        "bmp": ["1", "L", "P", "RGB", "RGBA"],
        "webp": ["RGB", "RGBA"],
    }.get(suffix, [mode]):
        reject()
    is_color = mode in ("P", "RGB", "RGBA", "CMYK")
    image = Image.fromarray(blocks("u1", 3 if is_color else 1, 255).squeeze()).convert(
        mode
    )
    image.save(path := new_path(suffix), compression=compression, lossless=True)
    shown = image.convert("RGB" if is_color else {"1": "L", "LA": "L"}.get(mode, mode))
    stored = image if mode in ("1", "P") else shown
    assert_reads_back(path, np.atleast_3d(stored), shown=np.atleast_3d(shown))


@pytest.mark.parametrize("writer", ["gdal", "gdal mask", "imagej", "ome", "jpg", "png"])
def test_a_file_cut_anywhere_is_refused_or_whole(new_path, writer):
    path, pixels = (
        new_path(writer if writer in ("jpg", "png") else "tif"),
        blocks("u1", 3),
    )
    if writer.startswith("gdal"):
        mask = ~GAPS if "mask" in writer else None
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
            write_with_gdal(path, pixels, mask, compress="lzw")
        with rasterio.open(path, "r+") as file:  # which moves the tags to the end
            file.nodata = pixels[0, 0, 0]
    elif path.suffix == ".tif":
        options = {writer: True, "metadata": {"axes": "CYX"}}
        tifffile.imwrite(path, np.moveaxis(pixels, -1, 0), **options)
    else:
        Image.fromarray(pixels).save(path)
    content, expected = path.read_bytes(), as_floats(read_image(path))
    n_refused = 0
    for size in (sizes := range(0, len(content), 13)):
        path.write_bytes(content[:size])
        try:
            found = as_floats(read_image(path))
        except ValueError:
            n_refused += 1
        else:
            assert_array_equal(found, expected)
    assert n_refused > 0.9 * len(sizes)


@pytest.mark.parametrize("code", ["-3.40282e+38", "-3.402823e+38", "-3.4028235e+38"])
def test_the_lowest_float_in_too_few_digits(new_path, code):
    pixels = np.where(GAPS[..., None], np.finfo("f4").min, blocks("f4", 1))
    tifffile.imwrite(
        path := new_path("tif"), pixels[..., 0], extratags=[(42113, "s", 0, code)]
    )
    assert_reads_back(path, pixels, GAPS)


def test_no_data_that_is_declared_beside_the_file(new_path):
    pixels = blocks("u2", 1) * ~GAPS[..., None]
    path = write_with_gdal(new_path("tif"), pixels)
    band = '<PAMRasterBand band="1"><NoDataValue>0.0E+00</NoDataValue></PAMRasterBand>'
    path.with_suffix(".tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    with rasterio.open(path) as file:
        assert file.nodata == 0
    assert_reads_back(path, pixels, GAPS)


@pytest.mark.parametrize("stack", [np.dstack, np.ma.dstack, lambda a: np.stack(a, -1)])
@pytest.mark.parametrize("first", ["f4", "i2"])
def test_stacking_band_files_keeps_their_gaps(new_path, stack, first):
    whole = write_with_gdal(new_path("tif"), blocks(first, 1))
    gappy = write_with_gdal(new_path("tif"), blocks("i2", 1), ~GAPS)
    scene = stack([read_image(whole), read_image(gappy)])
    assert_array_equal(scene.mask, np.dstack([GAPS & False, GAPS]))
