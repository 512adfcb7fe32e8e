"""Markdown tables, printed a row at a time."""


def text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:.3g}" if cell < 999 else f"{float(f'{cell:.3g}'):,.0f}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(text, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def with_ratio(figure: float, ratio: float) -> str:
    return f"{text(figure)} ({ratio:.1f}x)"
