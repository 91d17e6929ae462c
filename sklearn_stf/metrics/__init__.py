"""Scores for label maps and places, and a kernel for histograms."""

from ._kernels import histogram_intersection_kernel
from ._ranking import recall_at_k
from ._scorers import get_scorer
from ._segmentation import (
    f_measure,
    mean_class_accuracy,
    mean_iou,
    pixel_accuracy,
    pixel_confusion_matrix,
    segmentation_report,
)

__all__ = [
    "f_measure",
    "get_scorer",
    "histogram_intersection_kernel",
    "mean_class_accuracy",
    "mean_iou",
    "pixel_accuracy",
    "pixel_confusion_matrix",
    "recall_at_k",
    "segmentation_report",
]
