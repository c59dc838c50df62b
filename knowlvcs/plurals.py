"""A count in words. Hooks import this module, so it imports nothing."""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{('es' if noun.endswith('ch') else 's') * (count != 1)}"
