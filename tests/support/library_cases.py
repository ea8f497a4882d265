"""A call of every function in rowwise/lang/library, as bodies of two rows, and the awkward rows to try them on."""

import numpy as np
import scipy.integrate
from scipy import ndimage, signal, special, stats
from scipy.spatial import distance

from numpy.polynomial import polynomial  # isort: skip

TAPS, GRID, EDGES = np.array([0.5, -1, 2, 0.25]), np.linspace(-3, 3, 7), [-2, -0.5, 0, 0.5, 3]
LOWPASS, SECTIONS = signal.butter(4, 0.2), signal.butter(3, 0.3, output="sos")


def times(x):
    """Uneven and rising, with the length of `x`."""
    return np.cumsum(np.where(x > 0, 1.0, 0.5))


def line_fit(x, y):
    solution, residuals, rank, _ = np.linalg.lstsq(np.vstack([x, np.ones_like(x)]).T, y)
    return solution, residuals.sum(), rank


def fir_with_state(x, y):
    return signal.lfilter(TAPS, 2, x, zi=[1, y[0], 3])


def whole(result):
    return *result, np.float64(result.df), *result.confidence_interval(0.9)


NUMPY = {
    "polyfit": lambda x, y: np.polyfit(x, y, 1),
    "polyfit-cubic": lambda x, y: np.polyfit(times(x), y, 3, w=1 / times(y)),
    "polyfit-cov": lambda x, y: np.polyfit(times(x), y, 2, cov=True)[1].ravel(),
    "polynomial.polyfit": lambda x, y: polynomial.polyfit(times(x), y, 2),
    "polyval": lambda x, y: (np.polyval(TAPS, x), np.polyval([x.sum(), 2, y.sum()], 3)),
    "polynomial.polyval": lambda x, y: polynomial.polyval(x, [1, y.sum(), 3]),
    "poly1d": lambda x, y: np.poly1d(np.polyfit(times(x), y, 2)).deriv()(x),
    "polyder": lambda x, y: np.polyder(np.polyfit(times(x), y, 2)),
    "lstsq": line_fit,
    "solve": lambda x, y: np.linalg.solve([[x[0], 2, 0.3], [x[1], y[1], 0.7], [1.1, 0, y[2]]], [y[0], x[2], 1]),
    "cov": lambda x, y: (np.cov(x, y).ravel(), np.cov(x, bias=True), np.cov([x, y], aweights=times(x))[0]),
    "corrcoef": lambda x, y: np.corrcoef(x, y)[0],
    "convolve": lambda x, y: tuple(np.convolve(x, TAPS, mode) for mode in ("full", "same", "valid")),
    "convolve-rows": lambda x, y: np.convolve(x[:4], y, "same"),
    "correlate": lambda x, y: tuple(np.correlate(x, [1, 2, 0, 5], mode) for mode in ("full", "same", "valid")),
    "correlate-rows": lambda x, y: (np.correlate(x, y, "full"), np.correlate(x[:2], y, "same")),
    "interp": lambda x, y: (np.interp(GRID + 3, times(x), y), np.interp(x, GRID, GRID**2, -7, y.sum())),
    "interp-rows": lambda x, y: (np.interp(y, np.sort(y[y < 9]), x[y < 9]), np.interp(2.5, times(x), y)),
    "digitize": lambda x, y: (np.digitize(x, EDGES), np.digitize(x, EDGES[::-1], right=True)),
    "digitize-rows": lambda x, y: (np.digitize(x, times(y)), np.digitize(x, -times(y), True)),
    "histogram": lambda x, y: np.histogram(x),
    "histogram-range": lambda x, y: np.histogram(x, 4, (-1, 3), density=True, weights=times(y)),
    "histogram-edges": lambda x, y: np.histogram(x, EDGES)[0],
    "histogram_bin_edges": lambda x, y: np.histogram_bin_edges(x, 3),
    "bincount": lambda x, y: np.bincount((x > 0) + 2 * (y > 1), y, minlength=5),
    "bincount-argmax": lambda x, y: np.bincount((x > 0) + 70 * (y > 1)).argmax(),
    "gradient": lambda x, y: (np.gradient(x), np.gradient(y, 0.5, edge_order=2)),
    "gradient-uneven": lambda x, y: (
        np.gradient(x, 2),
        np.gradient(x, times(y)),
        np.gradient(y, times(x), edge_order=2),
    ),
    "ediff1d": lambda x, y: np.ediff1d(x, to_begin=0),
    "unwrap": lambda x, y: np.unwrap(x * 1.5),
    "repeat": lambda x, y: (np.repeat(x, 3), np.repeat(y.sum(), 2)),
    "repeat-counts": lambda x, y: np.repeat(x[:3], [2, 0, 1]),
    "tile": lambda x, y: (np.tile(x, 2), np.tile(y, 9)),
    "pad": lambda x, y: (np.pad(x, 2), np.pad(x, (1, 3), constant_values=(y.size, 7))),
    "pad-copies": lambda x, y: tuple(np.pad(x, (2, 5), each) for each in ("edge", "wrap", "reflect", "symmetric")),
    "pad-statistics": lambda x, y: tuple(np.pad(x, 1, each) for each in ("maximum", "minimum", "mean", "median")),
    "isin": lambda x, y: (np.isin(x, [1, 2.5, np.nan]), np.isin(x, y), np.isin(2, y, invert=True)),
    "linspace": lambda x, y: (np.linspace(x[0], y[0], 5), *np.linspace(0, y[0], 4, False, True)),
    "linspace-length": lambda x, y: np.linspace(0, 1, len(x)) * x,
    "allclose": lambda x, y: (np.allclose(x, x[0]), np.allclose(x, y, atol=5, equal_nan=True)),
    "array_equal": lambda x, y: (np.array_equal(x, x[::-1]), np.array_equal(x, x[x != 0], equal_nan=True)),
}

STATISTICS = {
    "linregress": lambda x, y: (*(fit := stats.linregress(times(x), y)), fit.intercept_stderr),
    "linregress-omit": lambda x, y: tuple(stats.linregress(x, y, "less", nan_policy="omit")),
    "pearsonr": lambda x, y: tuple(stats.pearsonr(x, y)),
    "spearmanr": lambda x, y: tuple(stats.spearmanr(x, y, alternative="greater")),
    "ttest_1samp": lambda x, y: whole(stats.ttest_1samp(x, 0.25)),
    "ttest_rel": lambda x, y: whole(stats.ttest_rel(x, y, alternative="less")),
    "ttest_ind": lambda x, y: (*stats.ttest_ind(x, y[1:]), *stats.ttest_ind(x, y, equal_var=False, nan_policy="omit")),
    "skew": lambda x, y: (stats.skew(x), stats.skew(x, bias=False, nan_policy="omit")),
    "kurtosis": lambda x, y: (stats.kurtosis(x), stats.kurtosis(x, fisher=False, bias=False, keepdims=True)),
    "moment": lambda x, y: (stats.moment(x, 3), stats.moment(x, 2, center=0)),
    "zscore": lambda x, y: (stats.zscore(x), stats.zscore(x, ddof=1, nan_policy="omit"), stats.zmap(x, y)),
    "sem": lambda x, y: (stats.sem(x), stats.variation(x + 9, ddof=1)),
    "gmean": lambda x, y: (stats.gmean(abs(x)), stats.hmean(abs(x), weights=times(y))),
    "entropy": lambda x, y: (stats.entropy(abs(x), base=2), stats.entropy(abs(x), abs(y) + 1), stats.entropy(x + 1)),
    "iqr": lambda x, y: (stats.iqr(x), stats.iqr(x, rng=(10, 90), scale="normal", nan_policy="omit")),
    "median_abs_deviation": lambda x, y: (stats.median_abs_deviation(x), stats.median_abs_deviation(y, 0, np.mean, 2)),
    "trim_mean": lambda x, y: stats.trim_mean(x, 0.2),
    "mode": lambda x, y: (*stats.mode(x), stats.mode(y * 1.0, nan_policy="omit", keepdims=True).mode),
    "percentileofscore": lambda x, y: (stats.percentileofscore(x, 0.5), stats.percentileofscore(x, y, "weak")),
    "norm": lambda x, y: (stats.norm.cdf(x), stats.norm.sf(x, 1, y), stats.norm(y, 2).pdf(x), stats.norm.ppf(x / 3)),
    "t": lambda x, y: (stats.t.sf(x, y), stats.t(5).cdf(x), stats.t.ppf(x / 3, df=4), stats.t.logpdf(x, 2.5, scale=2)),
    "interval": lambda x, y: stats.t.interval(0.95, len(x) - 1, loc=np.mean(x), scale=stats.sem(x)),
}

SPECIAL = {
    "gamma": lambda x, y: (special.gamma(x), special.gammaln(x * 5)),
    "ndtr": lambda x, y: (special.ndtr(x), special.ndtri(x / 3), special.erfinv(x / 2), special.erfcinv(x)),
    "logit": lambda x, y: (special.logit(x / 3), special.log_expit(x), special.xlog1py(x, y)),
    "entr": lambda x, y: (special.entr(x), special.rel_entr(x, y)),
    "logsumexp": lambda x, y: (special.logsumexp(x), special.logsumexp(x, b=times(y))),
    "softmax": lambda x, y: (special.softmax(x * 1.0), special.log_softmax(x * 1.0)),
}

SIGNALS = {
    "detrend": lambda x, y: (signal.detrend(x), signal.detrend(x, type="constant")),
    "savgol_filter": lambda x, y: signal.savgol_filter(x, 5, 2),
    "savgol_filter-modes": lambda x, y: signal.savgol_filter(x, 4, 2, deriv=1, delta=0.5, mode="mirror"),
    "signal.convolve": lambda x, y: (signal.convolve(x, TAPS, "same"), signal.correlate(x, TAPS, "same")),
    "gaussian_filter1d": lambda x, y: (ndimage.gaussian_filter1d(x, 1.2), ndimage.gaussian_filter(y, 0.5, 1)),
    "uniform_filter1d": lambda x, y: (ndimage.uniform_filter1d(x, 4), ndimage.uniform_filter(y, 3, mode="wrap")),
    "correlate1d": lambda x, y: ndimage.correlate1d(x, TAPS, mode="constant", cval=1.5, origin=1),
    "convolve1d": lambda x, y: ndimage.convolve1d(x, TAPS, output=float, mode="nearest"),
    "gaussian_filter1d-wide": lambda x, y: ndimage.gaussian_filter1d(x, 20, mode="mirror"),
    "lfilter": lambda x, y: (signal.lfilter(*LOWPASS, x), signal.lfilter([1], [2, -y.mean() / 9], x)),
    "lfilter-state": lambda x, y: (*signal.lfilter([1, 2, 3], [1, 0.5], x, zi=[y[0], 1]), *fir_with_state(x, y)),
    "filtfilt": lambda x, y: (signal.filtfilt(*LOWPASS, x, padlen=4), signal.filtfilt(TAPS, 1, y, padtype=None)),
    "sosfilt": lambda x, y: (signal.sosfilt(SECTIONS, x), signal.sosfiltfilt(SECTIONS, x, padtype="even", padlen=2)),
    "trapezoid": lambda x, y: scipy.integrate.trapezoid(x, times(y)),
    "cumulative_trapezoid": lambda x, y: scipy.integrate.cumulative_trapezoid(x, y, initial=0),
}

DISTANCES = {
    "euclidean": lambda x, y: (distance.euclidean(x, y), distance.minkowski(x, y, 3, times(x))),
    "find_peaks": lambda x, y: peaks_found(x, y),
    "cityblock": lambda x, y: (distance.cityblock(x, y), distance.sqeuclidean(x, y), distance.chebyshev(x, y)),
    "hamming": lambda x, y: (distance.hamming(x, y), distance.braycurtis(x, y), distance.canberra(x, y)),
    "cosine": lambda x, y: (distance.cosine(x * 1.0, y), distance.correlation(x, y, times(x))),
    "jensenshannon": lambda x, y: distance.jensenshannon(abs(x), abs(y), 2),
}

CASES = NUMPY | STATISTICS | SPECIAL | SIGNALS | DISTANCES


def awkward(length, dtype):
    """Two arrays, with ties, constant rows, and rows of zeros, NaN and infinities."""
    x, y = np.random.default_rng(length).integers(-6, 13, (2, 10, length)) / (4 if "float" in dtype else 1)
    x[1], y[2], x[3] = 2, 1, 0
    if "float" in dtype:
        x[4, 1::4], y[5, -1:], x[6], x[7, 2:3] = np.nan, np.nan, np.nan, np.inf
    return x.astype(dtype), y.astype(dtype)


def peaks_found(x, y):
    distinct = x + np.arange(len(x)) / 64  # SciPy's order of equal peaks is arbitrary.
    sums = []
    for row, options in (
        (x, {}),
        (y, {"height": (0, 3), "prominence": 1}),
        (distinct, {"distance": 3, "threshold": 0}),
    ):
        peaks, properties = signal.find_peaks(row, **options)
        sums += [np.sum(2.0**peaks), *(np.sum(each * peaks) for each in properties.values())]
    return tuple(sums)
