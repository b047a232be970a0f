"""What a surface is drawn on: a plane, a region with a boundary, or the sphere."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes

from lissom.arrays import Booleans, Floats
from lissom.bases import Film, Indicator, Radial
from lissom.bases.radial import on_unit_sphere
from lissom.cached import cached_property
from lissom.plot import style
from lissom.plot.axis import Axis
from lissom.plot.maps import is_near
from lissom.plot.terms import TermView, shortened


@dataclass(frozen=True)
class Plane:
    """Points have a column for each covariate of the term, and the first two are mapped."""

    view: TermView
    resolution: ClassVar[int] = 80  # points along each axis

    @property
    def corners(self) -> Floats:
        """The lowest and the highest point of the map."""
        return np.array([[v.low, v.high] for v in self.view.covariates[:2]]).T

    @cached_property
    def axes(self) -> list[Axis]:
        return [self.view.axis(covariate) for covariate in self.view.covariates[:2]]

    def project(self, points: Floats) -> Floats:
        """Positions across and up the panel, as two rows."""
        return np.array([axis.place(values) for axis, values in zip(self.axes, points.T, strict=False)])

    def is_shown(self, grid: Floats, too_far: float) -> Booleans:
        """Distances are shares of each covariate's range. A slice is thick: it counts distances across it by half."""
        if self.view.points is None or not too_far:
            return np.ones(len(grid), bool)
        units = [(v.high - v.low or 1.0) * (1 if j < 2 else 2) for j, v in enumerate(self.view.covariates[:3])]
        return is_near(grid[:, :3], self.view.points[:, :3], too_far * np.array(units))

    def finish(self, ax: Axes, title: str) -> None:
        (across, up), (x, y) = self.axes, self.project(self.corners)
        across.scale(ax, x, "x")
        up.scale(ax, y, "y")
        style.label(ax, across.label, up.label, title)


@dataclass(frozen=True)
class Region(Plane):
    """A soap film is shown up to its boundary, however far that is from the data."""

    film: Film
    resolution: ClassVar[int] = 200

    @property
    def corners(self) -> Floats:
        return np.quantile(np.concatenate(self.film.boundary.loops), [0, 1], axis=0)

    def is_shown(self, grid: Floats, too_far: float) -> Booleans:
        return self.film.covers(grid[:, :2])

    def finish(self, ax: Axes, title: str) -> None:
        for loop in self.film.boundary.loops:
            ax.plot(*self.project(loop), color=style.INK, linewidth=1.2, clip_on=False)
        ax.set_aspect("equal")
        super().finish(ax, title)


class Patch(Plane):
    """A part of the sphere, with longitude across."""

    def project(self, points: Floats) -> Floats:
        return points.T[1::-1]

    def finish(self, ax: Axes, title: str) -> None:
        ax.set_aspect(1 / max(np.cos(np.radians(self.corners[:, 0].mean())), 0.2))
        up, across = (shortened(variable.name) for variable in self.view.covariates[:2])
        style.label(ax, across, up, title)


class Globe(Plane):
    """The whole sphere, in Hammer's projection, which keeps areas."""

    @property
    def corners(self) -> Floats:
        return np.array([[-90.0, -180], [90, 180]])

    def project(self, points: Floats) -> Floats:
        degrees = points[:, 1]
        latitude, half = np.radians([points[:, 0], (degrees - 360 * np.rint(degrees / 360)) / 2])
        scale = np.sqrt(1 + np.cos(latitude) * np.cos(half))
        return np.array([2 * np.cos(latitude) * np.sin(half), np.sin(latitude)]) / scale

    def is_shown(self, grid: Floats, too_far: float) -> Booleans:
        """Distances are shares of the way from pole to pole."""
        if self.view.points is None or not too_far:
            return np.ones(len(grid), bool)
        return is_near(on_unit_sphere(grid), on_unit_sphere(self.view.points), np.full(3, np.pi * too_far))

    def finish(self, ax: Axes, title: str) -> None:
        sweep = np.linspace(-1, 1, 91)
        lines = [np.column_stack([90 * sweep, np.full(91, degrees)]) for degrees in range(-180, 181, 60)]
        lines += [np.column_stack([np.full(91, degrees), 180 * sweep]) for degrees in range(-60, 61, 30)]
        for line in lines:
            ax.plot(*self.project(line), color=style.INK, linewidth=0.4, alpha=0.5, clip_on=False)
        rim = np.hstack([self.project(lines[0]), self.project(lines[6][::-1])])
        ax.fill(*rim, color=ax.get_facecolor(), zorder=0)
        ax.set(aspect="equal", frame_on=False, xticks=[], yticks=[])
        up, across = (shortened(variable.name) for variable in self.view.covariates[:2])
        style.label(ax, f"{across} (lines every 60°, 0° in the middle)", f"{up} (every 30°)", title)


def ground_of(view: TermView) -> Plane:
    columns = view.smooth and next((b.columns for b in view.smooth.bases if not isinstance(b.columns, Indicator)), None)
    if isinstance(columns, Film):
        return Region(view, columns)
    if isinstance(columns, Radial) and columns.is_spherical:
        longitude = view.covariates[1]
        return Globe(view) if longitude.high - longitude.low > 180 else Patch(view)
    return Plane(view)
