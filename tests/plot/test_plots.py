"""Each plot draws its result's own numbers on the axes that it is given."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import fdiv
from fdiv import plot


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()


@pytest.fixture(scope="module")
def samples():
    r = np.random.default_rng(0)
    return r.normal(size=(150, 4)), r.normal([0, 2, 1, 0], size=(150, 4))


@pytest.fixture(scope="module")
def explanation(samples):
    return fdiv.explain(*samples)


@pytest.fixture(scope="module", params=[None, 12])
def model(request):
    sets = np.random.default_rng(0).normal(size=(18, 30, 3)) + 2.5 * np.eye(3)[np.arange(18) % 3, None]
    return fdiv.SetClustering(3, n_landmarks=request.param).fit(sets)


def test_risk_curve(samples, ax):
    curve = fdiv.risk_curve(*samples)
    assert plot.risk_curve(curve, ax) is ax
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], [curve.risk, curve.baseline])


def test_column_shares(explanation, ax):
    assert plot.column_shares(explanation, ax, most=2) is ax
    assert [label.get_text() for label in ax.get_yticklabels()] == ["column 1", "column 2", "(2 others)"]
    widths = [bar.get_width() for bar in ax.patches]
    assert (widths[0], sum(widths)) == pytest.approx((explanation.columns[1] / explanation.total, 1))


def test_log_ratios(explanation, ax):
    assert plot.log_ratios(explanation, ax, names=("_old", "$new^$")) is ax
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_old", "$new^$"]
    for patch, scores in zip(ax.patches[::2], (explanation.log_ratio_x, explanation.log_ratio_y), strict=True):
        shares, edges, _ = patch.get_data()
        assert shares.sum() == pytest.approx(1)
        assert shares @ (edges[1:] + edges[:-1]) / 2 == pytest.approx(scores.mean(), abs=0.1)


def test_matrix_is_ordered_by_cluster(model, ax):
    assert plot.matrix(model, ax, names=range(18)) is ax
    order = [int(label.get_text()) for label in ax.get_yticklabels()]
    assert model.labels_[order].tolist() == sorted(model.labels_[model.landmarks_])
    places = np.searchsorted(model.landmarks_, order)
    expected = model.distances_[places][:, places].clip(max=ax.images[0].get_clim()[1])
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)


def test_embedding_draws_each_set_at_its_point(model, ax):
    assert plot.embedding(model, ax) is ax
    assert sum(len(points.get_offsets()) for points in ax.collections) == len(model.landmarks_)
    labels = model.labels_[model.landmarks_]
    for points, cluster in zip(ax.collections, dict.fromkeys(labels), strict=False):
        np.testing.assert_allclose(points.get_offsets(), model.points_[labels == cluster])


def test_eigenvalues(model, ax):
    assert plot.eigenvalues(model, ax) is ax
    np.testing.assert_array_equal(ax.collections[0].get_offsets()[:, 1], model.eigenvalues_[:3])


@pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
@pytest.mark.parametrize("distance", [0, 1, np.inf])
@pytest.mark.parametrize("clusters", [None, 2])
def test_results_with_nothing_to_show_still_draw(distance, clusters):
    model = fdiv.SetClustering(clusters, divergence="precomputed").fit([[0, distance], [distance, 0]])
    for draw in (plot.matrix, plot.embedding, plot.eigenvalues):
        axes = draw(model, Figure().subplots())
        axes.figure.draw_without_rendering()
        assert np.isfinite(axes.get_ylim()).all()


def test_the_wrong_result_is_named(explanation, ax):
    with pytest.raises(ValueError, match=r"the result of fdiv\.risk_curve"):
        plot.risk_curve(explanation, ax)
    with pytest.raises(ValueError, match=r"fitted fdiv\.SetClustering"):
        plot.matrix(fdiv.SetClustering(), ax)
