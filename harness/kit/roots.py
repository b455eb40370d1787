"""Where a polynomial with whole coefficients last changes sign, by Sturm's theorem.

A grid would step over two close roots. Coefficients run from the highest power down.
"""

import math
from fractions import Fraction
from itertools import dropwhile, pairwise, zip_longest

Polynomial = list[int]
_BITS = 64


def last_sign_change(polynomial: Polynomial) -> Fraction | None:
    """At or just above the largest positive root of odd multiplicity, if there is one."""
    chains = _chains(_reduced(polynomial))

    def changes_above(x: Fraction) -> bool:
        # A root of multiplicity m is in the first m chains, so only odd ones are left.
        return sum((-1) ** depth * _roots_above(chain, x) for depth, chain in enumerate(chains)) > 0

    if not changes_above(Fraction(0)):
        return None
    high = Fraction(1)
    while changes_above(high):
        high *= 2 * high
    low = Fraction(0)
    while (high - low) * 2**_BITS > max(high, 1):
        middle = (low + high) / 2
        low, high = (middle, high) if changes_above(middle) else (low, middle)
    return high


def _chains(polynomial: Polynomial) -> list[list[Polynomial]]:
    """The Sturm chain of the polynomial, then that of its repeated part, and so on."""
    chains = []
    while len(polynomial) > 1:
        chain = [polynomial, _derivative(polynomial)]
        while rest := _remainder(*chain[-2:]):
            chain.append([-each for each in rest])
        chains.append(chain)
        polynomial = chain[-1]
    return chains


def _roots_above(chain: list[Polynomial], x: Fraction) -> int:
    def variations(signs: list[bool]) -> int:
        return sum(one != other for one, other in pairwise(signs))

    here = [_is_positive_just_above(each, x) for each in chain]
    return variations(here) - variations([each[0] > 0 for each in chain])


def _is_positive_just_above(polynomial: Polynomial, x: Fraction) -> bool:
    value, scale = 0, 1
    for coefficient in polynomial:
        value, scale = value * x.numerator + coefficient * scale, scale * x.denominator
    return value > 0 if value else _is_positive_just_above(_derivative(polynomial), x)


def _derivative(polynomial: Polynomial) -> Polynomial:
    return [each * power for each, power in zip(polynomial, range(len(polynomial) - 1, 0, -1))]


def _remainder(dividend: Polynomial, divisor: Polynomial) -> Polynomial:
    """Up to a positive factor, which keeps it whole."""
    if divisor[0] < 0:
        divisor = [-each for each in divisor]
    while len(dividend) >= len(divisor):
        pairs = zip_longest(dividend[1:], divisor[1:], fillvalue=0)
        dividend = [one * divisor[0] - other * dividend[0] for one, other in pairs]
    return _reduced(dividend)


def _reduced(polynomial: Polynomial) -> Polynomial:
    common = math.gcd(*polynomial)
    return [each // common for each in dropwhile(lambda each: each == 0, polynomial)]
