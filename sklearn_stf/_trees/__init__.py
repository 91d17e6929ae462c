"""Randomized trees on probes into byte planes: probe, grow, traverse."""

from ._forest import Forest, encode_feature_types
from ._grower import grow_trees
from ._lanes import N_LANES, Lanes
from ._oblivious import ObliviousForest, unfold
from ._probe import FEATURE_TYPES, NODE_DTYPE, PROBE_DTYPE, Samples
from ._splitter import Splitter
