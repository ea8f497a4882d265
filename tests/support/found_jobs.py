"""Jobs that public code hands to `np.apply_along_axis`, each written afresh in the manner of its author."""

import colorsys
import math

import numpy as np
import pandas as pd
from scipy import optimize, signal, special, stats
from scipy.spatial import distance

JOBS = {}
PALETTE = [(0, 0, 0), (255, 255, 255), (200, 30, 30), (30, 160, 60), (40, 60, 220)]
YEARS, HOMOGRAPHY = np.arange(2000, 2024), np.array([[1.1, 0.1, 3], [0, 0.9, -2], [0.01, 0, 1]])
LOW_PASS = signal.iirfilter(4, Wn=10, fs=100, btype="low", ftype="butter")


def job(length, scale=1.0, dtype=float, gaps=False):
    def register(function):
        rows = np.random.default_rng(len(JOBS)).random((40, length)) * scale
        if gaps:
            rows[np.random.default_rng(0).random(rows.shape) < 0.2] = rows[0] = np.nan
        JOBS[function.__name__] = function, rows.astype(dtype)
        return function

    return register


@job(2)
def angle_to_centre(point, centre=(0.5, 0.4)):
    delta = point - centre
    angle = np.arctan(delta[1] / delta[0])
    if delta[0] < 0:
        angle += np.pi
    return angle


@job(30)
def moving_average(a, n=5):
    total = np.cumsum(a, dtype=float)
    total[n:] = total[n:] - total[:-n]
    return np.concatenate((np.full(n - 1, np.nan), total[n - 1 :] / n))


@job(32)
def dct(v):
    size = len(v)
    n = np.arange(size)
    k = n.reshape((size, 1))
    return np.cos(np.pi * k * (2 * n + 1) / (2 * size)) @ v


@job(7)
def pixel_entropy(p):
    p = p[p > 0.1]
    return -np.sum(p * np.log2(p)) if p.size else 0.0


@job(25)
def nearest_mask(row, k=4):
    mask = np.zeros(len(row), dtype=np.int32)
    mask[row.argsort()[1 : k + 1]] = 1
    return mask


@job(12, 5, int)
def commonest_but_missing(labels, classes=4):
    labels = labels - 1
    labels = labels[labels >= 0]
    if labels.size == 0:
        return -1
    return int(np.argmax(np.bincount(labels, minlength=classes)))


@job(5)
def evolve_state(args, dt=0.1):
    state, control = args[:3], args[3:]
    heading = state[2]
    speed, turn = control
    step = np.array([speed * math.cos(heading), speed * math.sin(heading), turn])
    return state + step * dt


@job(9, gaps=True)
def reduce_stack(values, reducer="median"):
    finite = values[np.isfinite(values)]
    if finite.size == 0:
        return float("nan")
    return float({"mean": np.mean, "median": np.median}[reducer](finite))


@job(10, 8)
def log_odds(logits):
    scores = (np.exp(logits).T / np.exp(logits).sum(-1)).T
    return special.logit(scores)


@job(20)
def log_returns(prices):
    returns = []
    for i in range(1, len(prices)):
        if prices[i - 1] > 0.1 and prices[i] > 0.1:
            returns.append(np.log(prices[i] / prices[i - 1]))
        else:
            returns.append(0)
    return np.array(returns)


@job(3, 255, np.uint8)
def orangeness(rgb):
    h, s, v = colorsys.rgb_to_hsv(*(rgb / 255.0))
    gap = min(abs(h * 360 - 30), 360 - abs(h * 360 - 30))
    return max(0, 1 - gap / 30) * s * v


@job(15)
def line_coefficients(values):
    design = np.vstack([np.arange(len(values)), np.ones(len(values))]).T
    slope, intercept = np.linalg.lstsq(design, values, rcond=None)[0]
    return slope, intercept


@job(24, gaps=True)
def trend_of_history(values):
    finite = np.isfinite(values)
    if finite.sum() < 2:
        return np.nan
    return np.polyfit(YEARS[finite], values[finite], 1)[0]


@job(12)
def survival_at(curve):
    return np.interp([0.5, 3.2, 7.7, 20], np.arange(12), np.sort(curve)[::-1])


@job(30)
def five_bins(x):
    return pd.cut(x, bins=5, labels=False)


@job(60)
def low_passed(x):
    return signal.filtfilt(*LOW_PASS, x)


@job(6, 4, int)
def descending_ranks(x):
    return stats.rankdata(-x)


@job(2, 100)
def projected(point):
    mapped = HOMOGRAPHY @ np.append(point, 1)
    return mapped[:2] / mapped[2]


@job(40)
def envelope(row):
    kernel = np.hanning(9)
    return np.convolve(np.abs(row - row.mean()), kernel / kernel.sum(), mode="same")


@job(2)
def scatter_of(row):
    return np.atleast_2d(row - 0.5).T.dot(np.atleast_2d(row - 0.5))


@job(5, 12, int)
def all_different(hand):
    return len(set(hand)) == len(hand)


@job(3, 255, np.uint8)
def hex_string(rgb):
    return "#{:02x}{:02x}{:02x}".format(*rgb)


@job(12)
def pairwise_distances(coords):
    atoms = coords.reshape(-1, 3)
    return distance.cdist(atoms, atoms)[np.triu_indices(len(atoms), k=1)]


@job(20)
def spread_of_histogram(positions):
    counts, edges = np.histogram(positions, np.linspace(0, 1, 9))
    centres = 0.5 * (edges[1:] + edges[:-1])
    mean = np.average(centres, weights=counts)
    return np.average((centres - mean) ** 2, weights=counts)


@job(4)
def smallest_real_root(coefficients):
    roots = np.roots(coefficients)
    return roots[np.isreal(roots)].real.min()


@job(15, 0.2)
def threshold_bin(probabilities):
    above = np.argwhere(np.cumsum(probabilities) > 0.95)
    return above[0][0] if len(above) else len(probabilities)


@job(3, 255)
def closest_colour(pixel):
    return min(PALETTE, key=lambda colour: np.linalg.norm(np.array(colour) - np.array(pixel)))


@job(50)
def first_strong_peak(waveform):
    peaks, _ = signal.find_peaks(waveform, height=0.8)
    return peaks[0] if len(peaks) > 0 else -1


@job(40)
def retracked(waveform, share=0.5):
    amplitude = np.sqrt(np.sum(waveform**4) / np.sum(waveform**2))
    level = share * amplitude
    gate = np.where(waveform > level)[0][0]
    if gate == 0:
        return 0.0
    return gate - 1 + (level - waveform[gate - 1]) / (waveform[gate] - waveform[gate - 1])


@job(6)
def fitted_decay(y):
    return optimize.curve_fit(lambda t, a, b: a + b * t, np.arange(len(y)), y)[0]
