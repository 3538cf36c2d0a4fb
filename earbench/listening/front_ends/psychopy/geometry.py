"""Screens are laid out on a stage of 1280 by 720 units, from the top left, which is scaled to the display."""

from dataclasses import dataclass

STAGE_WIDTH, STAGE_HEIGHT = 1280, 720

Point = tuple[float, float]


@dataclass(frozen=True)
class Rect:
    left: float
    top: float
    width: float
    height: float

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> "Rect":
        return cls(x - width / 2, y - height / 2, width, height)

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def centre(self) -> Point:
        return self.left + self.width / 2, self.top + self.height / 2

    def holds(self, point: Point) -> bool:
        return self.left <= point[0] < self.right and self.top <= point[1] < self.bottom


@dataclass(frozen=True)
class Viewport:
    """The stage, as large as fits and centred, in a window of so many pixels."""

    width: int
    height: int

    @property
    def scale(self) -> float:
        return min(self.width / STAGE_WIDTH, self.height / STAGE_HEIGHT)

    def to_pixel(self, point: Point) -> tuple[int, int]:
        x = self.width / 2 + (point[0] - STAGE_WIDTH / 2) * self.scale
        y = self.height / 2 + (point[1] - STAGE_HEIGHT / 2) * self.scale
        return round(x), round(y)

    def to_stage(self, pixel: Point) -> Point:
        x = STAGE_WIDTH / 2 + (pixel[0] - self.width / 2) / self.scale
        y = STAGE_HEIGHT / 2 + (pixel[1] - self.height / 2) / self.scale
        return x, y
