"""Flat things: what hangs on a wall, lies on the floor, or is the front of a piece of furniture.

Each fills its canvas. Two of one kind, size and seed are identical.
"""

from collections.abc import Callable

import numpy as np

from duskloc.sim.canvas import Canvas
from duskloc.sim.style import Style

PAPER, INK, STEEL, CARDBOARD = 238, 35, np.array([172, 168, 162]), np.array([105, 150, 188])


def _door(canvas: Canvas, style: Style) -> None:
    leaf = canvas.fill(style.wood * 0.45).part(0.05, 0.05, canvas.width - 0.1, canvas.height).fill(style.wood)
    leaf.part(0.14, 0.2, 0.16, 0.65).fill(STEEL).inset(0.015).fill(45)
    leaf.part(0.02, leaf.height - 0.22, leaf.width - 0.04, 0.2).fill(STEEL)
    leaf.part(0.05, 0.95, 0.045, 0.18).fill(STEEL * 1.2)
    leaf.part(0.06, 0.99, 0.15, 0.025).fill(INK)


def _plate(canvas: Canvas, style: Style) -> None:
    canvas.fill(PAPER).write(str(canvas.rng.integers(100, 1000)), 0.015, canvas.height - 0.02, 0.06, INK)


def _socket(canvas: Canvas, style: Style) -> None:
    canvas.fill(120).inset(0.006).fill(PAPER).disc((0.035, 0.035), 0.022, 90)


def _notice(canvas: Canvas, style: Style) -> None:
    rng, pitch = canvas.rng, canvas.rng.uniform(0.03, 0.05)
    canvas.fill(PAPER if rng.random() < 0.7 else canvas.colour(190)).write(canvas.word(4), 0.02, 0.06, 0.04, INK)
    _lines(canvas.part(0.02, 0.08, canvas.width - 0.04, canvas.height - 0.1), pitch, 70)


def _lines(canvas: Canvas, pitch: float, ink: float) -> None:
    """Small print, as dashes."""
    for y in np.arange(0, canvas.height - pitch / 2, pitch):
        for start, end in np.sort([0, *canvas.rng.uniform(0, canvas.width, 5)]).reshape(3, 2):
            canvas.part(start, y, end - start, pitch * 0.4).fill(ink)


def _pinboard(canvas: Canvas, style: Style) -> None:
    cork = canvas.fill(style.wood * 0.6).inset(0.025).fill(CARDBOARD * 0.7)
    for cell in cork.cells(round(cork.width / 0.27), round(cork.height / 0.33)):
        sheet = cell.part(*cell.rng.uniform(0, 0.07, 2), *cell.rng.uniform((0.15, 0.14), (0.23, 0.3)))
        (_notice if cell.rng.random() < 0.6 else _skyline)(sheet, style)


def _whiteboard(canvas: Canvas, style: Style) -> None:
    board, rng = canvas.fill(STEEL * 0.6).inset(0.02).fill(PAPER), canvas.rng
    for cell in board.inset(0.03).cells(round(board.width / 0.33), round(board.height / 0.22)):
        marker = cell.colour(25, 100)
        if rng.random() < 0.55:
            cell.write(cell.word(int(rng.integers(2, 5))), rng.uniform(0, 0.05), rng.uniform(0.09, 0.18), 0.07, marker)
        else:
            cell.stroke(cell.somewhere(5), 0.012, marker)


def _painting(canvas: Canvas, style: Style) -> None:
    picture = canvas.fill(canvas.colour(25, 80)).inset(0.025).fill(PAPER).inset(0.03)
    (_skyline if canvas.rng.random() < 0.5 else _abstract)(picture, style)


def _poster(canvas: Canvas, style: Style) -> None:
    dark, split = canvas.rng.random() < 0.6, canvas.height * canvas.rng.uniform(0.68, 0.8)
    ink = PAPER if dark else INK
    sheet = canvas.fill(canvas.colour(35, 90) if dark else canvas.colour(190)).inset(0.03)
    sheet.write(sheet.word(int(sheet.width / 0.088)), 0, 0.11, 0.1, ink)
    (_skyline if sheet.rng.random() < 0.4 else _abstract)(sheet.part(0, 0.15, sheet.width, split - 0.2), style)
    _lines(sheet.part(0, split - 0.02, sheet.width, sheet.height), 0.045, ink)


def _abstract(canvas: Canvas, style: Style) -> None:
    rng, palette = canvas.rng, [canvas.colour(low, low + 45) for low in (25, 70, 125, 185)]
    canvas.fill(palette[rng.integers(4)])
    for size in np.geomspace(0.3, 0.045, 6 + int(70 * canvas.width * canvas.height)):
        centre, colour = canvas.somewhere(1), palette[rng.integers(4)]
        if rng.random() < 0.2:
            canvas.disc(centre, size / 2, colour)
        else:
            angles = rng.uniform(0, 7) + (np.arange(4) + rng.uniform(0, 0.9, 4)) * np.pi / 2
            canvas.polygon(centre + size * rng.uniform(0.4, 1, (4, 1)) * np.c_[np.cos(angles), np.sin(angles)], colour)


def _skyline(canvas: Canvas, style: Style) -> None:
    rng, width, height = canvas.rng, canvas.width, canvas.height
    canvas.fill(np.array([235, 205, 175]) * rng.uniform(0.8, 1))
    ridge = np.c_[np.linspace(0, width, 8), rng.uniform(0.1, 0.5, 8) * height]
    canvas.polygon([(0, height), *ridge, (width, height)], canvas.colour(90, 140))
    for top in np.sort(rng.uniform(0.25, 0.85, 3 + int(16 * width))) * height:
        house = canvas.part(rng.uniform(-0.05, width), top, rng.uniform(0.06, 0.16), height).fill(canvas.colour())
        for x, y in house.somewhere(3):
            house.part(x, y, 0.025, 0.035).fill(rng.choice([INK, PAPER]))


def _window(canvas: Canvas, style: Style) -> None:
    """Over a radiator, with its blinds part of the way down."""
    model = np.random.default_rng(style.seed)
    frame = canvas.fill(style.paint).part(0, 0, canvas.width, 1.2).fill(PAPER).inset(0.03)
    for pane in frame.cells(int(model.integers(1, 4)), 1):
        _skyline(glass := pane.inset(0.025), style)
        slats = round(canvas.rng.uniform(0.1 + 0.8 * style.plainness, 0.3 + 0.7 * style.plainness) * 14)
        for slat in glass.part(0, 0, glass.width, slats * 0.08).fill(110).cells(1, slats):
            slat.part(0, 0.015, slat.width, 0.065).fill((200, 190, 180))
    radiator = canvas.part(model.uniform(0, 0.3), 1.35, *model.uniform((0.6, 0.3), (0.9, 0.5)))
    for rib in radiator.fill(140).cells(int(model.integers(6, 12)), 1):
        rib.inset(0.012).fill(228)


def _rug(canvas: Canvas, style: Style) -> None:
    field = canvas.fill(canvas.colour(50, 90)).inset(0.08).fill(canvas.colour(140, 180)).inset(0.04)
    base = field.colour(80, 130)
    for patch in field.cells(round(field.width / 0.4), round(field.height / 0.4)):
        patch.fill(base * patch.rng.uniform(0.6, 1.3)).polygon(patch.somewhere(3), base * patch.rng.choice([0.4, 1.7]))


def _shelves(canvas: Canvas, style: Style) -> None:
    rng = canvas.rng
    for shelf in canvas.fill(style.wood).inset(0.015).cells(1, max(1, round(canvas.height / 0.37))):
        hollow, x = shelf.inset(0.015).fill(style.wood * 0.25), rng.uniform(0, 0.05)
        while x < hollow.width - 0.04:
            boxed = rng.random() < 0.15
            thick, tall = rng.uniform(0.14, 0.28) if boxed else rng.uniform(0.03, 0.08), rng.uniform(0.45, 0.92)
            item = hollow.part(x, (1 - tall) * hollow.height, thick, hollow.height).fill(hollow.colour(60))
            label = item.part(0.2 * thick, rng.uniform(0.02, 0.1), 0.6 * thick, rng.uniform(0.02, 0.07))
            label.fill(rng.choice([INK, PAPER]))
            x += thick + 0.005 + (rng.random() < 0.2) * rng.uniform(0.03, 0.15)


def _drawers(canvas: Canvas, style: Style) -> None:
    pitch, handle, across = np.random.default_rng((style.seed, 7)).uniform((0.18, 0.06, 0.2), (0.36, 0.25, 0.8))
    for drawer in canvas.fill(STEEL * 0.35).cells(max(1, round(canvas.width / 0.45)), round(canvas.height / pitch)):
        front = drawer.inset(0.008).fill(STEEL)
        front.part((front.width - handle) / 2, 0.13, handle, 0.025).fill(INK)
        front.part(across * front.width - 0.04, 0.05, 0.08, 0.045).fill(PAPER)


def _lockers(canvas: Canvas, style: Style) -> None:
    enamel = np.random.default_rng(style.seed).uniform(90, 170, 3)
    for locker in canvas.fill(enamel * 0.3).cells(round(canvas.width / 0.3), 2):
        front = locker.inset(0.008).fill(enamel)
        front.part(0.03, 0.42, 0.03, 0.09).fill(PAPER)
        for y in 0.08, 0.12, 0.16:
            front.part(0.07, y, 0.15, 0.015).fill(INK)


def _desk(canvas: Canvas, style: Style) -> None:
    canvas.fill(style.wood).part(0.04, 0.05, canvas.width - 0.5, canvas.height).fill(style.wood * 0.25)
    _drawers(canvas.part(canvas.width - 0.43, 0.05, 0.4, canvas.height - 0.08), style)


def _cartons(canvas: Canvas, style: Style) -> None:
    rng = canvas.rng
    for layer in canvas.fill(CARDBOARD * 0.35).cells(1, max(1, round(canvas.height / 0.33))):
        for carton in layer.cells(int(rng.integers(1, 3)), 1):
            side = carton.inset(0.007).fill(CARDBOARD * rng.uniform(0.8, 1.15))
            side.part(side.width / 2 - 0.025, 0, 0.05, rng.uniform(0.05, 0.12)).fill(CARDBOARD * 0.6)
            side.write(side.word(3), rng.uniform(0.02, 0.1), side.height - rng.uniform(0.02, 0.07), 0.06, INK)
            x, y = side.somewhere(1)[0] * (0.7, 0.3)
            _lines(side.part(x, y, 0.12, 0.09).fill(PAPER).inset(0.01), 0.03, INK)


PAINTERS: dict[str, Callable[[Canvas, Style], None]] = {
    "door": _door,
    "plate": _plate,
    "socket": _socket,
    "notice": _notice,
    "pinboard": _pinboard,
    "whiteboard": _whiteboard,
    "painting": _painting,
    "poster": _poster,
    "window": _window,
    "rug": _rug,
    "shelves": _shelves,
    "drawers": _drawers,
    "lockers": _lockers,
    "desk": _desk,
    "cartons": _cartons,
}
