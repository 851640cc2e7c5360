"""A simulated robot in a simulated building, and four ways to localise it.

The floor is a figure of eight of corridors, with a door every 4 m on every wall, so that many places look
alike. A state is (x, y, cos heading, sin heading); an image is a panorama of 12 pixels, under changing
light and with pixel noise; a control is the noisy odometry (turn, distance) since the last image.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from estimators.bayes import KernelBayesFilter, KernelMonteCarloFilter
from estimators.validation import Floats

# The outer wall and two blocks of rooms, as opposite corners in the complex plane, in metres.
BOXES = [(0, 22 + 12j), (2 + 2j, 8 + 10j), (10 + 2j, 20 + 10j)]
CORNERS = np.array([[a, complex(b.real, a.imag), b, complex(a.real, b.imag)] for a, b in BOXES])
WALL_STARTS = CORNERS.ravel()
WALL_SPANS = (np.roll(CORNERS, -1, axis=1) - CORNERS).ravel()
WALL_SHADES = np.resize([1.0, 0.6, 0.8, 0.5, 0.9], len(WALL_STARTS))
JUNCTIONS = np.array([complex(x, y) for x in (1, 9, 21) for y in (1, 11)])
RAYS = np.exp(2j * np.pi * np.arange(96) / 96)
PIXELS = 12
ODOMETRY_NOISE = np.array([0.1, 0.1])
N_PARTICLES = 500


class Drive(NamedTuple):
    states: Floats
    images: Floats
    odometry: Floats


def drive(steps: int, rng: np.random.Generator) -> Drive:
    """Wander from junction to junction, about a metre a step, never turning back."""
    last, goal = JUNCTIONS[:2]
    position, heading = last, 1j
    path = []
    for _ in range(steps):
        if abs(goal - position) < 0.8:
            onward = JUNCTIONS[np.isin(np.abs(JUNCTIONS - goal), [8, 10, 12]) & (last != JUNCTIONS)]
            last, goal = goal, rng.choice(onward)
        turn = np.angle((goal - position) / heading) + rng.normal(0, 0.1)
        distance = min(rng.uniform(0.7, 1.3), abs(goal - position))
        heading *= np.exp(1j * turn)
        position += distance * heading
        path.append([position.real, position.imag, heading.real, heading.imag, turn, distance])
    states, motions = np.hsplit(np.array(path), [4])
    return Drive(states, photograph(states, rng), rng.normal(motions, ODOMETRY_NOISE))


def photograph(states: Floats, rng: np.random.Generator) -> Floats:
    position, heading = (states[:, ::2] + 1j * states[:, 1::2]).T
    rays = (heading[:, None] * RAYS)[..., None]
    offset = WALL_STARTS - position[:, None, None]
    slant = (rays.conj() * WALL_SPANS).imag
    reach, along = (offset.conj() * WALL_SPANS).imag / slant, (offset.conj() * rays).imag / slant
    reach[(reach < 0) | (along < 0) | (along > 1)] = np.inf
    paint = np.where(along * np.abs(WALL_SPANS) % 4 < 1, 0.3, WALL_SHADES)
    seen = np.take_along_axis(paint / (1 + reach / 4), reach.argmin(axis=2, keepdims=True), axis=2)[..., 0]
    pixels = seen.reshape(len(states), PIXELS, -1).mean(axis=2)
    return rng.normal(pixels * rng.normal(1, 0.05, size=(len(states), 1)), 0.03)


def move(states: Floats, odometry: Floats, rng: np.random.Generator) -> Floats:
    """The motion model: draw where each state could be after this odometry."""
    turn, distance = rng.normal(odometry, ODOMETRY_NOISE, size=(len(states), 2)).T
    heading = np.arctan2(states[:, 3], states[:, 2]) + turn
    direction = np.column_stack([np.cos(heading), np.sin(heading)])
    return np.hstack([states[:, :2] + distance[:, None] * direction, direction])


def nearest_example(train: Drive, test: Drive) -> Floats:
    return train.states[KDTree(train.images).query(test.images)[1]]


def knn_particle_filter(train: Drive, test: Drive, k: int = 30, width: float = 2.7) -> Floats:
    """The likelihood is a mixture of Gaussians at the states of the k most similar images.

    A tenth of the particles are drawn from that mixture at each step, with a small weight, so that a
    lost filter recovers. After Vlassis, Terwijn and Kröse, 2002.
    """
    rng = np.random.default_rng(0)
    scale = width * np.array([1, 1, 0.5, 0.5])
    shares = np.arange(k, 0, -1) / (k * (k + 1) / 2)
    particles = rng.choice(train.states, N_PARTICLES)
    fresh = N_PARTICLES // 10
    estimates = []
    for neighbours, odometry in zip(
        KDTree(train.images).query(test.images, k)[1], test.odometry, strict=True
    ):
        centres = train.states[neighbours]
        particles = move(particles, odometry, rng)
        particles[:fresh] = rng.normal(rng.choice(centres, fresh, p=shares), scale)
        fit = logsumexp(-cdist(particles / scale, centres / scale, "sqeuclidean") / 2, b=shares, axis=1)
        fit[:fresh] = np.log(1e-6)
        weights = softmax(fit)
        estimates.append(weights @ particles)
        particles = rng.choice(particles, N_PARTICLES, p=weights)
    return np.array(estimates)


def kernel_bayes_filter(train: Drive, test: Drive) -> Floats:
    return KernelBayesFilter().fit(*train).predict(test.images, test.odometry)


def kernel_monte_carlo_filter(train: Drive, test: Drive) -> Floats:
    return KernelMonteCarloFilter(move).fit(train.states, train.images).predict(test.images, test.odometry)


METHODS = {
    "nearest example": nearest_example,
    "k-NN particle filter": knn_particle_filter,
    "kernel Bayes filter": kernel_bayes_filter,
    "kernel Monte Carlo filter": kernel_monte_carlo_filter,
}


def error(estimates: Floats, test: Drive) -> float:
    """Return the root mean square error of position, in metres."""
    return float(np.sqrt(np.square(estimates - test.states)[:, :2].sum(axis=1).mean()))
