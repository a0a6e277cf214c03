"""PLRsearch's fitting functions, for the packets lost per second at a load, and how a trial's loss scatters.

`knee` is the load at which a device saturates (the draft's `mrr`), and `spread` is how gradually. All functions
return logarithms, because far below the knee the rate is smaller than any float.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import erfc, erfcx, log_ndtr

from benchlake.models.arrays import Floats

LossCurve = Callable[[Floats, Floats, Floats], Floats]

_ROOT_PI = np.sqrt(np.pi)
_HALVINGS = 36  # narrows a range of loads to about one part in 10**11 of its logarithm
_SOFTPLUS_IS_EXP = -30  # below this, log(1 + exp(x)) equals exp(x) to 13 digits
_JUST_BELOW_ZERO = -1e-300  # keeps the logarithm of 1 - exp(x) finite


def log_stretch(load: Floats, knee: Floats, spread: Floats) -> Floats:
    """The loss rate under the draft's "stretch" function, which falls off exponentially below the knee."""
    # The difference of two softplus terms is the softplus of this, which cancels nothing.
    inner = (load - knee) / spread - _softplus(-knee / spread) + np.log(-np.expm1(-load / spread))
    log_softplus = np.where(inner < _SOFTPLUS_IS_EXP, inner, np.log(_softplus(np.maximum(inner, _SOFTPLUS_IS_EXP))))
    result: Floats = np.log(spread) + log_softplus
    return result


def log_erf(load: Floats, knee: Floats, spread: Floats) -> Floats:
    """The loss rate under the draft's "erf" function, which falls off like a normal tail below the knee."""
    at_load = _log_erfc_integral((knee - load) / spread)
    at_rest = _log_erfc_integral(knee / spread)
    share = -np.expm1(np.minimum(at_rest - at_load, _JUST_BELOW_ZERO))
    result: Floats = np.log(spread / erfc(-knee / spread)) + at_load + np.log(share)
    return result


def log_critical_load(
    curve: LossCurve, knee: Floats, spread: Floats, ratio: float, loads: tuple[float, float]
) -> Floats:
    """The load at which the curve loses this share of the packets, or else the nearer end of `loads`."""
    low = np.full_like(knee, np.log(loads[0]))
    step = np.log(loads[1] / loads[0])
    for _ in range(_HALVINGS):
        step /= 2
        middle = low + step
        low = np.where(curve(np.exp(middle), knee, spread) - middle < np.log(ratio), middle, low)
    return low


def log_steady_chance(curve: LossCurve, trials: Floats, knee: Floats, spread: Floats) -> Floats:
    """The chance of each trial's loss, if loss counts are geometric about the curve."""
    load, duration, lost = trials
    log_mean = curve(load, knee, spread) + np.log(duration)
    result: Floats = -lost * _softplus(-log_mean) - _softplus(log_mean)
    return result


def log_wandering_chance(trials: Floats, knee: Floats, spread: Floats) -> Floats:
    """The chance of each trial's loss, if each has its own capacity, normally distributed about the knee.

    The mean loss is then the erf curve.
    """
    load, duration, lost = trials
    deviation = spread / np.sqrt(2)
    headroom = (knee - load + lost / duration) / deviation
    half_packet = 0.5 / duration / deviation
    near = log_ndtr(np.where(lost > 0, -np.abs(headroom), headroom) + half_packet)
    far = np.where(lost > 0, log_ndtr(-np.abs(headroom) - half_packet), -np.inf)
    result: Floats = near + np.log(-np.expm1(np.minimum(far - near, _JUST_BELOW_ZERO)))
    return result


def _softplus(x: Floats) -> Floats:
    """`log(1 + exp(x))`, several times as fast as `np.logaddexp`."""
    # The limit of 700 keeps the exponential from underflowing.
    result: Floats = np.maximum(x, 0) + np.log1p(np.exp(-np.minimum(np.abs(x), 700)))
    return result


def _log_erfc_integral(x: Floats) -> Floats:
    """The logarithm of `G(x) = exp(-x^2)/sqrt(pi) - x erfc(x)`, using `G(-x) = G(x) + 2x`."""
    size = np.abs(x)
    square = size * size
    # Far out the two terms cancel, and the first of their asymptotic series takes over.
    scaled = np.where(size < 1e3, 1 / _ROOT_PI - size * erfcx(size), 1 / (2 * _ROOT_PI * np.maximum(square, 1)))
    mirrored = scaled * np.exp(-np.minimum(square, 600)) + 2 * size
    result: Floats = np.where(x < 0, np.log(mirrored), np.log(scaled) - square)
    return result
