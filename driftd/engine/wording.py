"""Numbers and names as they are shown."""

from collections.abc import Callable


def rounded(value: float) -> float:
    """Four digits: the rest are noise."""
    return float(f"{value:.4g}")


def moved(was: float, now: float, spell: Callable[[float], str]) -> str:
    return f"{'rose' if now > was else 'fell'} from {spell(was)} to {spell(now)}"


def listed(names: list[str]) -> str:
    shown = names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more fields"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def percent(share: float) -> str:
    share = round(min(max(float(share), 0), 1), 9)
    if 0.095 <= share <= 0.99 or share in (0, 1):
        return f"{share:.0%}"
    return f"{share:.1%}" if share > 0.99 else f"{100 * share:.2g}%"


def number(value: float, digits: int = 3) -> str:
    if 10**digits - 0.5 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{0.0 if abs(value) < 1e-300 else value:.{digits}g}"


def apart(first: float, second: float) -> Callable[[float], str]:
    """A way to spell numbers with enough digits to show how these two differ."""
    gap, size = abs(first - second), max(abs(first), abs(second))
    digits = next((digits for digits in range(3, 15) if not gap or gap * 10 ** (digits - 1.5) >= size), 15)
    return lambda value: number(value, digits)


def quote(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")
