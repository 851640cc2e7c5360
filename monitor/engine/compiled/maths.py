"""Transcendental functions of float32 lanes."""

from monitor.engine.compiled.jit import step
from monitor.engine.compiled.lanes import Lanes, binary_exponent, larger, nearest, power_of_two, sqrt

_LOG_2 = 0.69314718


@step
def exp(x: Lanes) -> Lanes:
    """To a relative 1e-5, for x from -60 to 88; smaller x give exp(-60)."""
    binary = larger(x, -60) * (1 / _LOG_2)
    whole = nearest(binary)
    r = binary - whole
    # The polynomial of least relative error for 2**r.
    return (1 + r * (0.69312419 + r * (0.24024099 + r * (0.05590642 + r * 0.00958285)))) * power_of_two(whole)


@step
def log(x: Lanes) -> Lanes:
    """To an absolute 1e-5, for positive x."""
    whole = binary_exponent(x * 2**0.5)
    mantissa = x * power_of_two(-whole)
    s = (mantissa - 1) / (mantissa + 1)
    return whole * _LOG_2 + s * (2 + s * s * (2 / 3 + s * s * (2 / 5)))


@step
def power(base: Lanes, exponent: Lanes) -> Lanes:
    return exp(exponent * log(base))


@step
def gaussian_quantile(odds: Lanes) -> Lanes:
    """The z that a standard normal exceeds once in `odds` draws (Abramowitz and Stegun 26.2.22)."""
    t = sqrt(2 * log(larger(odds, 4)))
    return t - (2.30753 + 0.27061 * t) / (1 + 0.99229 * t + 0.04481 * t * t)
