"""The result of an evaluation."""

from ._shown import DisplayMixin


class Evaluation(DisplayMixin):
    """A model's scores. The fields of `lrkit evaluate --json` are its attributes."""

    accuracy: float
    log_loss: float
    #: None where it is undefined, as any score is.
    auc: float | None

    _PLOT_KINDS = ("roc", "precision-recall", "calibration", "confusion")
