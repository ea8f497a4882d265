"""Maps the warming trend of a temperature record that is chunked along time, as model output usually is.

    python examples/climate_trend.py [climate_trend.png]

The data are synthetic: a planted trend that grows towards the north, noise, and gaps. They say nothing about the Earth.
With real data, replace `synthetic_record` by `xr.open_mfdataset(...)`. Needs xarray, Dask and matplotlib.
"""

import sys

import dask
import dask.array as da
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import rowwise as rw


@rw.kernel
def detrend(y, t: rw.PerColumn):
    """One grid cell's least-squares line through the months that have a value, and what is left without it."""
    ok = ~np.isnan(y)
    dt, dy = t - np.mean(t, where=ok), y - np.mean(y, where=ok)
    slope = np.sum(dt * dy, where=ok) / np.sum(dt * dt, where=ok)
    return {"slope": slope, "residual": dy - slope * dt}


@rw.kernel
def area_mean(x, area):
    ok = ~np.isnan(x)
    return np.sum(area * x, where=ok) / np.sum(area, where=ok)


def synthetic_record():
    """Forty years of monthly anomalies in K, a decade to a chunk, and the trend planted in them in K a decade."""
    coords = {"time": 1985 + np.arange(480) / 12, "lat": np.arange(-87.5, 90, 5), "lon": np.arange(2.5, 360, 5)}
    random, layout = da.random.default_rng(0), {"size": (480, 36, 72), "chunks": (120, -1, -1)}
    noise = xr.DataArray(random.normal(scale=0.4, **layout), coords)
    lat, lon = np.deg2rad(noise.lat), np.deg2rad(noise.lon)
    planted = 0.15 + 0.45 * ((1 + np.sin(lat)) / 2) ** 4 + 0.08 * np.cos(lat) * np.sin(2 * lon)
    record = noise + planted * (noise.time - 2005) / 10 + 0.12 * np.sin(2 * np.pi * noise.time / 4.3)
    return record.where(random.random(**layout) > 0.1).astype(np.float32), planted


def main():
    record, planted = synthetic_record()
    fit = detrend(record, record.time, dim="time")
    area = np.cos(np.deg2rad(record.lat))
    means = [area_mean(field, area, dim=("lat", "lon")) for field in (record, fit["residual"])]
    trend, raw, detrended = dask.compute(10 * fit["slope"], *means)  # Nothing has run until here.

    figure = Figure(figsize=(11, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    trend.plot(ax=left, cmap="OrRd", vmin=0, cbar_kwargs={"label": "K per decade"})
    left.set(title="Fitted trend (synthetic data)", xlabel="Longitude", ylabel="Latitude")
    raw.plot(ax=right, label="Record")
    detrended.plot(ax=right, label="Detrended")
    right.set(title="Area-weighted mean (synthetic data)", xlabel="Year", ylabel="Anomaly (K)")
    right.legend()
    path = sys.argv[1] if len(sys.argv) > 1 else "climate_trend.png"
    figure.savefig(path)
    print(f"Wrote {path}. The fit is within {abs(trend - planted).max():.3f} K per decade of the planted trend.")
    return trend, planted


if __name__ == "__main__":
    main()
