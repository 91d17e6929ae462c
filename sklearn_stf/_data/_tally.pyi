import numpy as np

def count_pairs(
    first: np.ndarray, second: np.ndarray, stride: int, origin: int, counts: np.ndarray
) -> None: ...
def look_up(
    codes: np.ndarray, origin: int, table: np.ndarray, out: np.ndarray
) -> None: ...
