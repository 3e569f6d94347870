"""Domain adaptation as a scikit-learn estimator."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn import base  # type: ignore[import-untyped]
from sklearn.utils.metadata_routing import UNUSED  # type: ignore[import-untyped]
from sklearn.utils.validation import check_is_fitted  # type: ignore[import-untyped]
from torch import Tensor, nn

from smoothslice.arrays.namespace import Array
from smoothslice.learn import choices, saving, training
from smoothslice.privacy.ledger import Ledger, check_ledger

_ROWS_AT_ONCE = 1024


class DomainAdapter(
    base.ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    base.ClassifierMixin,  # type: ignore[misc]
    base.TransformerMixin,  # type: ignore[misc]
    base.BaseEstimator,  # type: ignore[misc]
):
    """A classifier that learns from labelled source rows, and adapts to an unlabelled target.

    It minimises the source's cross-entropy plus a divergence between the encoded source and target.

    Args:
        divergence: "wasserstein", "mmd" or "sinkhorn"; None for no adaptation; or a module that takes
            (source codes, target codes, source weights), such as a `DivergenceLoss` with other options.
        sigma: The smoothing of a named divergence. Slices of the codes have a spread of about 1.
        smoothing: "exact" or "sampled". Neither gives any privacy.
        weight: Of the divergence. By default 5, or 2 when matching labels; four times that for "mmd".
        match: The codes that are compared: both domains' class probabilities ("predictions"), the target's
            probabilities and the source's "labels", or the encoder's "features". By default "labels" for
            images without privacy, and otherwise "predictions".
        reweight: Whether the source's classes are reweighted towards the target's proportions. If these are
            known to be equal, False undoes a larger shift.
        encoder: A module from rows to features, which is copied. The default suits vectors (n, d) and images
            (n, height, width), with any channels first or last. Only the default's inputs are standardised.
        classifier: A module from features to one score for each class. By default it is linear.
        augment: A function of a batch of source rows; True for random affine maps of images; or False.
            By default it is True for the default image encoder.
        steps: By default 1,000 for images, and for vectors ten epochs, from 300 to 4,000 steps.
        batch_size: Rows of each domain in a step: by default 128 images or 256 vectors.
        learning_rate: AdamW's highest. By default 0.003; 0.006 for images; 0.001 for embeddings or privacy.
        epsilon: With `delta`, makes the model differentially private for adding or removing a target row.
        sampling_rate: The chance that a target row takes part in a private step: by default 0.15 for
            vectors, and 0.02 for images, which cost more.
        device: By default CUDA if there is one, and otherwise the CPU.
        progress: Whether a long run shows how far it has come.
        rng: A seed or generator. With None, the run follows `torch.manual_seed`. Privacy noise never does.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.
        model_: The trained module, with its `encoder` and `classifier`.
        losses_: The loss at each step.
        privacy_: The guarantee for the target rows, with the `epsilon` and `delta` spent; or None.

    Examples:
        >>> x = np.random.default_rng(0).normal(size=(200, 2))
        >>> sides = np.where(x[:, 0] > 0, "right", "left")
        >>> adapter = DomainAdapter(steps=100, rng=0).fit(x, sides, x + [0, 2])
        >>> print(adapter.predict([[-2, 2], [2, 2]]))
        ['left' 'right']
    """

    # In a pipeline, the first two arguments of `fit` are X and y, and the target is routed to it by name.
    __metadata_request__fit: ClassVar = {"x_source": UNUSED, "y_source": UNUSED, "x_target": True}

    def __init__(
        self,
        divergence: str | nn.Module | None = "wasserstein",
        *,
        sigma: float = 0.5,
        smoothing: str = "exact",
        weight: float | None = None,
        match: str | None = None,
        reweight: bool = True,
        encoder: nn.Module | None = None,
        classifier: nn.Module | None = None,
        augment: bool | Callable[[Tensor], Tensor] | None = None,
        steps: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        epsilon: float | None = None,
        delta: float | None = None,
        sampling_rate: float | None = None,
        device: str | torch.device | None = None,
        progress: bool = True,
        rng: Any = None,
    ) -> None:
        self.divergence, self.sigma, self.smoothing = divergence, sigma, smoothing
        self.weight, self.match, self.reweight = weight, match, reweight
        self.encoder, self.classifier, self.augment = encoder, classifier, augment
        self.steps, self.batch_size, self.learning_rate = steps, batch_size, learning_rate
        self.epsilon, self.delta, self.sampling_rate = epsilon, delta, sampling_rate
        self.device, self.progress, self.rng = device, progress, rng

    def fit(
        self,
        x_source: Any,
        y_source: Any,
        x_target: Any = None,
        *,
        checkpoint: str | os.PathLike[str] | None = None,
        ledger: Ledger | None = None,
    ) -> Self:
        """Train. A failure leaves the estimator as it was.

        Args:
            x_target: Rows like those of `x_source`, or a release or sketch of them, flattened.
            checkpoint: A file that the run keeps up to date, and resumes from if it exists.
            ledger: Is charged before the first private step, and not again when it resumes.

        Raises:
            ConvergenceError: If the loss turns NaN.
        """
        path = None if checkpoint is None else Path(checkpoint)
        return self._adopt(training.train(self, x_source, y_source, x_target, path, check_ledger(ledger)))

    def _adopt(self, fitted: saving.Fitted) -> Self:
        self.model_, self.layout_, self.classes_, self._n_features_out, self.losses_, self.privacy_ = fitted
        self.n_features_in_ = int(np.prod(self.layout_.shape))
        return self

    @property
    def feature_names_in_(self) -> Array:
        if self.layout_.names is None:
            raise AttributeError("x_source had no column names")
        return np.array(self.layout_.names, dtype=object)

    def predict(self, x: Any) -> Array:
        """The likeliest label of each row."""
        likeliest = self.predict_proba(x).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, x: Any) -> Array:
        """The probability of each class, (n, classes). Label smoothing keeps them away from 0 and 1."""
        return self._apply(x, lambda rows: self.model_(rows)[1].cpu().double().softmax(dim=1))

    def score(self, x: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are labelled rightly, for labels of any type."""
        found, labels = self.predict(x), np.asarray(y, object).reshape(-1)
        if len(labels) != len(found):
            raise ValueError(f"y must have one label for each of {len(found):,} rows")
        return float(np.average(found.astype(object) == labels, weights=sample_weight))

    def fit_transform(
        self, x_source: Any, y_source: Any = None, x_target: Any = None, **options: Any
    ) -> Array:
        """`fit`, and then the features of the source."""
        return self.fit(x_source, y_source, x_target, **options).transform(x_source)

    def transform(self, x: Any) -> Array:
        """The encoder's features of each row."""
        return self._apply(x, lambda rows: self.model_.encoder(rows).flatten(1))

    def _apply(self, x: Any, function: Callable[[Tensor], Tensor]) -> Array:
        check_is_fitted(self)
        first = next(self.model_.parameters())
        rows = self.layout_.tensor(self.layout_.rows("x", x), first.dtype)
        with torch.no_grad():
            found = torch.cat([function(block.to(first.device)).cpu() for block in rows.split(_ROWS_AT_ONCE)])
        if not found.isfinite().all():
            raise ValueError("x has values so far from the source's that the network overflows")
        return found.to(torch.promote_types(found.dtype, torch.float32)).numpy()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model, whole or not at all. The file holds numbers and JSON, and no code."""
        check_is_fitted(self)
        fitted = self.model_, self.layout_, self.classes_, self._n_features_out, self.losses_, self.privacy_
        saving.write(path, self.get_params(deep=False), saving.Fitted(*fitted))

    @classmethod
    def load(cls, path: str | os.PathLike[str], **parameters: Any) -> Self:
        """The model that `save` wrote. Code is not stored, so pass any `encoder` and `classifier` again.

        Other `parameters`, such as `device`, replace the saved ones.
        """
        parameters, fitted = saving.read(path, parameters)
        adapter = cls(**parameters)
        fitted.model.to(choices.device(adapter.device))
        return adapter._adopt(fitted)
