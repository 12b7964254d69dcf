"""t-SNE that can place rows it was not fitted on."""

from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.manifold import TSNE
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.validation import check_is_fitted, validate_data

from evalreport.common.arrays import Floats


class PredictableTSNE(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Embeds the training rows with t-SNE, and puts a new row among its nearest training rows.

    A new row lands on the mean of its `n_neighbors` neighbours' places, weighted by inverse distance.
    The perplexity is lowered when there are too few rows for it.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        n_neighbors: int = 3,
        weights: str = "distance",
        perplexity: float = 30.0,
        max_iter: int = 1000,
        random_state: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.perplexity = perplexity
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = validate_data(self, X, ensure_min_samples=2)
        self.embedding_ = TSNE(
            self.n_components,
            perplexity=min(self.perplexity, len(rows) - 1),
            max_iter=self.max_iter,
            init="pca" if min(rows.shape) >= self.n_components else "random",
            method="barnes_hut" if self.n_components < 4 else "exact",
            random_state=self.random_state,
        ).fit_transform(rows)
        placer = KNeighborsRegressor(min(self.n_neighbors, len(rows)), weights=self.weights)
        self.placer_ = placer.fit(rows, self.embedding_)
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        places: Floats = self.placer_.predict(validate_data(self, X, reset=False))
        return places
