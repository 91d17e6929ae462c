"""Random inputs. Hypothesis draws shapes and seeds, and NumPy fills the arrays."""

import numpy as np
from hypothesis import strategies as st

rngs = st.integers(0, 2**32).map(np.random.default_rng)


@st.composite
def byte_images(draw, n_channels=None, max_channels=4, max_width=12):
    """Draw (H, W, C) bytes, from one pixel up, that are noisy, faint or extreme."""
    height, width = draw(st.integers(1, 12)), draw(st.integers(1, max_width))
    shape = height, width, n_channels or draw(st.integers(1, max_channels))
    levels = draw(st.sampled_from([range(256), range(100, 108), (0, 255)]))
    return draw(rngs).choice(levels, shape).astype(np.uint8)
