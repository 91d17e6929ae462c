"""sRGB to CIELab, in bytes and by table: floats would cost more than the trees."""

from libc.stdint cimport int16_t, int32_t, uint8_t

import numpy as np

cdef enum:
    WHITE = 16383  # of X, Y and Z, each relative to D65
    FRACTION = 16  # bits below the point in the table of products

_level = np.arange(256) / 255
_linear = np.where(_level > 0.04045, ((_level + 0.055) / 1.055) ** 2.4, _level / 12.92)
_to_xyz = np.array(
    [
        [0.412453, 0.357580, 0.180423],
        [0.212671, 0.715160, 0.072169],
        [0.019334, 0.119193, 0.950227],
    ]
)
_to_xyz /= _to_xyz.sum(axis=1, keepdims=True)
_share = np.arange(WHITE + 1) / WHITE
_root = np.where(_share > 0.008856, np.cbrt(_share), 7.787 * _share + 16.0 / 116)

# PRODUCTS[band, level] is that level's part of X, Y and Z.
cdef const int32_t[:, :, ::1] PRODUCTS = np.ascontiguousarray(
    np.rint(_to_xyz.T[:, None] * _linear[:, None] * (WHITE << FRACTION)), np.int32
)
cdef const int16_t[::1] ROOT = np.rint(_root * 2**14).astype(np.int16)
cdef const uint8_t[::1] LIGHTNESS = np.rint((116 * _root - 16) * 2.55).astype(np.uint8)


def rgb_to_lab(rgb):
    """Convert uint8 pixels (..., 3) to ``2.55 L``, ``a + 128`` and ``b + 128``."""
    if rgb.shape[rgb.ndim - 1] != 3:
        raise ValueError(f"Expected RGB pixels, got shape {rgb.shape}.")
    lab = np.empty(rgb.shape, np.uint8)
    cdef const uint8_t[::1] source = rgb.reshape(-1)
    cdef uint8_t[::1] out = lab.reshape(-1)
    if lab.size:
        with nogil:
            convert(&source[0], &out[0], source.shape[0] // 3)
    return lab


cdef void convert(const uint8_t* rgb, uint8_t* lab, Py_ssize_t n) noexcept nogil:
    cdef const int32_t* products = &PRODUCTS[0, 0, 0]
    cdef const int16_t* root = &ROOT[0]
    cdef const uint8_t* lightness = &LIGHTNESS[0]
    cdef const int32_t* r
    cdef const int32_t* g
    cdef const int32_t* b
    cdef int32_t x, y, z, half = 1 << (FRACTION - 1), grey = (128 << 14) + (1 << 13)
    for _ in range(n):
        r = products + 3 * rgb[0]
        g = products + 3 * (256 + rgb[1])
        b = products + 3 * (512 + rgb[2])
        x = (r[0] + g[0] + b[0] + half) >> FRACTION
        y = (r[1] + g[1] + b[1] + half) >> FRACTION
        z = (r[2] + g[2] + b[2] + half) >> FRACTION
        lab[0] = lightness[y]
        lab[1] = (500 * (root[x] - root[y]) + grey) >> 14
        lab[2] = (200 * (root[y] - root[z]) + grey) >> 14
        rgb += 3
        lab += 3
