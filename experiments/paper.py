"""The experiments of Rakotomamonjy, Alaya, Berar and Gasso, at their settings."""

import functools
import itertools

import numpy as np
from claims import Claim, panels, slope, span

import smoothslice as ss

DIM, DIRECTIONS, SIGMA, RUNS = 50, 50, 3, 20
DIVERGENCES = {
    "Wasserstein": ss.sliced_wasserstein,
    "MMD": ss.sliced_mmd,
    "Sinkhorn": functools.partial(ss.sliced_sinkhorn, reg=0.1),
}
MODES = {"unsmoothed": (0, "exact"), "sampled": (SIGMA, "sampled"), "exact": (SIGMA, "exact")}
ALL_MODES = tuple(MODES.values())
PAIRS = {"usps-mnist": "USPS to MNIST", "webcam-dslr": "Webcam to DSLR", "amazon-webcam": "Amazon to Webcam"}
SIZES = [50, 150, 500, 1500, 5000, 25_000]


def all_values(x, y, modes, rng, directions=DIRECTIONS, **options):
    """(divergences, modes, ...), on the same directions."""
    settings = {"directions": directions, "rng": int(rng.integers(2**32)), "tol": 1e-3, **options}
    return np.array(
        [
            [call(x, y, sigma=sigma, smoothing=how, **settings) for sigma, how in modes]
            for call in DIVERGENCES.values()
        ],
        float,
    )


def between_normals(run, size, dim, modes, shift=0.0):
    rng = np.random.default_rng([run, size, dim])
    x, y = rng.standard_normal((2, size, dim), np.float32)
    return all_values(x, y + np.float32(shift), modes, rng)


def over_runs(bench, function, cases, runs=RUNS):
    """(divergences, modes, cases, runs)."""
    runs = bench.size(runs, 1)
    found = np.array(bench.each(function, [(run, *case) for case in cases for run in range(runs)]))
    return np.moveaxis(found.reshape(len(cases), runs, *found.shape[1:]), (2, 3), (0, 1))


def by_size(bench, dim=DIM, modes=ALL_MODES):
    sizes = bench.size(SIZES, SIZES[:2])
    return sizes, over_runs(bench, between_normals, [(size, dim, modes) for size in sizes]).mean(axis=3)


def plot_modes(xs, values, label, scale="log", measure="divergence"):
    figure, axes = panels(DIVERGENCES)
    for axis, curves in zip(axes, values, strict=True):
        for name, curve, style in zip(MODES, curves, ("o-", "s--", "^:"), strict=True):
            axis.plot(xs, curve, style, markersize=3, label=name)
        axis.set(xlabel=label, xscale=scale, yscale="log")
        axis.tick_params(which="minor", labelleft=False)
    axes[0].set_ylabel(measure)
    axes[0].legend(fontsize=8)
    return figure


def slopes_of(sizes, values):
    return np.apply_along_axis(lambda curve: slope(sizes, curve), -1, values)


def sample_complexity(bench):
    """Sample complexity"""
    sizes, values = by_size(bench)
    slopes, ratios = slopes_of(sizes, values), values[:, 1:, -1] / values[:, :1, -1]
    return plot_modes(sizes, values, "rows"), [
        Claim(
            "Smoothing keeps the rate",
            f"Slopes are {span(slopes[:, 0])} unsmoothed, {span(slopes[:, 1])} sampled and "
            f"{span(slopes[:, 2])} exact. "
            "Held if smoothing moves none by over 0.15",
            abs(slopes - slopes[:, :1]).max() < 0.15,
        ),
        *(
            Claim(
                f"{name.capitalize()} smoothing raises the floor of Wasserstein and Sinkhorn",
                f"At {sizes[-1]:,} rows it multiplies them by {ratios[0, k]:.2g} and {ratios[2, k]:.2g}, "
                f"and MMD by {ratios[1, k]:.2g}",
                ratios[::2, k].min() > 1,
            )
            for k, name in enumerate(("sampled", "exact"))
        ),
    ]


def dimensions(bench):
    """Sample complexity across dimensions"""
    dims = bench.size([5, DIM, 200], [5, DIM])
    sizes, values = by_size(bench)[0], np.array([by_size(bench, dim)[1] for dim in dims])
    figure, axes = panels(DIVERGENCES)
    for k, axis in enumerate(axes):
        for (j, dim), (mode, name) in itertools.product(enumerate(dims), enumerate(MODES)):
            label = f"d = {dim}" if mode == 0 else name if j == len(dims) - 1 else None
            axis.loglog(sizes, values[j, k, mode], ("-", "--", ":")[mode], color=f"C{j}", label=label)
        axis.set_xlabel("rows")
    axes[0].legend(fontsize=7, ncols=2)
    change = np.ptp(slopes_of(sizes, values), axis=0).max()
    finding = (
        f"From d = {dims[0]} to {dims[-1]}, no slope moves by more than {change:.2f}. Held if under 0.15"
    )
    return figure, [Claim("The rate does not depend on the dimension", finding, change < 0.15)]


@functools.cache
def cifar_images(folder):
    with np.load(folder / "cifar10.npz") as file:
        return file["x"].reshape(len(file["x"]), -1) / np.float32(255)


def between_images(run, size, folder):
    rng, images = np.random.default_rng([run, size]), cifar_images(folder)
    return all_values(*np.split(images[rng.choice(len(images), 2 * size, replace=False)], 2), ALL_MODES, rng)


def cifar(bench):
    """Sample complexity on CIFAR-10"""
    sizes = bench.size([50, 150, 500, 1000, 2000], [50, 150])
    values = over_runs(bench, between_images, [(size, bench.data) for size in sizes]).mean(axis=3)
    slopes = slopes_of(sizes, values)
    finding = (
        f"On up to {sizes[-1]:,} images a side, slopes are {span(slopes[:, 0])} unsmoothed, "
        f"{span(slopes[:, 1])} sampled "
        f"and {span(slopes[:, 2])} exact. Held if smoothing moves none by over 0.15"
    )
    held = abs(slopes - slopes[:, :1]).max() < 0.15
    return plot_modes(sizes, values, "images"), [Claim("Real images follow the same rate", finding, held)]


def displacement(bench):
    """Displacement"""
    places = bench.size(np.arange(0, 4.1, 0.5), np.array([0.0, 2, 4]))
    values = over_runs(bench, between_normals, [(500, DIM, ALL_MODES, s - 2) for s in places]).mean(axis=3)
    least, far = places[values.argmin(axis=2)], values[:, 1:, 0] / values[:, :1, 0]
    return plot_modes(places, values, "mean of y; that of x is 2", "linear"), [
        Claim(
            "Each divergence is least where the means agree",
            f"With the mean of x at 2, all the minima are at {span(least, 1)}",
            (least == 2).all(),
        ),
        Claim(
            "Far apart, smoothing hardly changes Wasserstein and Sinkhorn",
            f"At a distance of 2 it multiplies them by {span(far[::2])}, and MMD by {span(far[1])}. Held "
            "if within 5%",
            abs(far[::2] - 1).max() < 0.05,
        ),
    ]


def slice_values(run, count):
    rng = np.random.default_rng(run)
    x, y = rng.standard_normal((2, 500, DIM), np.float32)
    directions = ss.random_directions(count, DIM, kind="iid", rng=rng)
    return all_values(x, y, ALL_MODES, rng, directions, reduction="none", tol=1e-2)


def projections(bench):
    """Projection complexity"""
    total, counts = bench.size((10_000, [5, 10, 50, 100, 500, 1000]), (100, [5, 50]))
    values = over_runs(bench, slice_values, [(total,)])[:, :, 0]
    # Every disjoint group of that many directions is one estimate.
    means = [values.reshape(*values.shape[:3], -1, count).mean(axis=4) for count in counts]
    errors = np.stack(
        [abs(mean / values.mean(axis=3, keepdims=True) - 1).mean(axis=(2, 3)) for mean in means], axis=2
    )
    slopes = slopes_of(counts, errors)
    finding = (
        f"Against {total:,} directions, slopes are {span(slopes)}, and 50 leave a relative error of "
        f"{span(100 * errors[:, :, counts.index(50)], 0)}%. Held if within 0.1 of -0.5"
    )
    claim = Claim(
        "The Monte Carlo error falls as the root of the directions", finding, abs(slopes + 0.5).max() < 0.1
    )
    return plot_modes(counts, errors, "directions", measure="relative error"), [claim]


def noise_level(bench):
    """The effect of sigma"""
    sigmas = bench.size([1, 3, 5, 15], [1, 15])
    sizes, values = by_size(bench, modes=tuple(itertools.product(sigmas, ("sampled", "exact"))))
    values = values.reshape(len(DIVERGENCES), len(sigmas), 2, -1)
    figure, axes = panels(DIVERGENCES)
    for axis, curves in zip(axes, values, strict=True):
        for k, sigma in enumerate(sigmas):
            axis.loglog(sizes, curves[k, 0], "--", color=f"C{k}")
            axis.loglog(sizes, curves[k, 1], color=f"C{k}", label=f"sigma {sigma}")
        axis.set_xlabel("rows (dashed: sampled)")
    axes[0].legend(fontsize=7)
    growth = np.exp(np.log(values[:, -1] / values[:, 0]).mean(axis=2))
    change = f"From sigma {sigmas[0]} to {sigmas[-1]}"
    return figure, [
        claim
        for k, name in enumerate(("sampled", "exact"))
        for claim in (
            Claim(
                f"More {name} smoothing needs more samples",
                f"{change}, Wasserstein is multiplied by {growth[0, k]:.3g} and Sinkhorn by "
                f"{growth[2, k]:.3g}",
                growth[::2, k].min() > 1,
            ),
            Claim(
                f"MMD is unaffected by {name} smoothing",
                f"{change}, it is multiplied by {growth[1, k]:.2g}. Held if within a factor of 1.5",
                1 / 1.5 < growth[1, k] < 1.5,
            ),
        )
    ]


def adapted(pair, settings, bench):
    from runs import accuracy

    return accuracy(bench, pair, 0, **dict(settings))


def adaptation(bench):
    """Adaptation against sigma"""
    from adaptation import baselines

    pairs = bench.size(list(PAIRS), ["webcam-dslr"])
    sigmas, short = bench.size(([1, 3, 10], {}), ([3], {"steps": 5}))
    kinds = list(itertools.product(map(str.lower, DIVERGENCES), ("sampled", "exact")))
    figure, axes = panels([PAIRS[pair] for pair in pairs], height=3)
    claims = []
    for axis, pair in zip(axes, pairs, strict=True):
        rivals = {"unsmoothed": {"sigma": 0}, **baselines(pair)}
        settings = [
            {"divergence": d, "smoothing": how, "sigma": sigma} for d, how in kinds for sigma in sigmas
        ]
        cases = [
            (pair, tuple((own | short).items()), bench._replace(each=None))
            for own in [*rivals.values(), *settings]
        ]
        levels, found = np.split(bench.each(adapted, cases), [len(rivals)])
        found = found.reshape(len(kinds), -1)
        for k, ((name, how), curve) in enumerate(zip(kinds, found, strict=True)):
            axis.semilogx(
                sigmas,
                curve,
                "o-" if how == "exact" else "s--",
                color=f"C{k // 2}",
                markersize=3,
                label=f"{name}, {how}",
            )
        for name, level, style in zip(rivals, levels, ("-", "-.", ":"), strict=True):
            axis.axhline(level, color="black", linestyle=style, linewidth=1, label=name)
        axis.set(xlabel="sigma", ylabel="accuracy, %")
        others = ", ".join(f"{name} {level:.1f}" for name, level in zip(rivals, levels, strict=True))
        finding = (
            f"With one seed: sampled {span(found[::2], 1)}, exact {span(found[1::2], 1)}; {others}. Held "
            "if none is 3 points below the unsmoothed"
        )
        claims.append(
            Claim(
                f"{PAIRS[pair]}: smoothing costs little at any sigma",
                finding,
                found.min() > levels[0] - 3,
            )
        )
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, fontsize=8)
    return figure, claims


EXPERIMENTS = [sample_complexity, dimensions, cifar, displacement, projections, noise_level, adaptation]
NEED_DATA = [cifar, adaptation]
