"""Panels on an arviz-plots ``PlotCollection``, drawn the same way on every back end.

A plot makes a `Canvas`, draws on its panels and returns `Canvas.finish`::

    canvas = Canvas(["fit"], ("curve", "ref_line"), backend=backend, visuals=visuals, **pc_kwargs)
    (panel,) = canvas.panels
    panel.draw("curve", "line", x, y, color="C0", legend="estimate")
    panel.draw("ref_line", "hline", 0, color="B2", linestyle="C1")
    panel.label(title="Fit", x="x", y="y")
    return canvas.finish()
"""

import html
import importlib
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
import xarray as xr

from arviz_evidence.errors import EvidenceError, name_list

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

#: For each part of a plot, keywords for the back end, or False to leave the part out.
Visuals: TypeAlias = Mapping[str, Mapping[str, Any] | bool]

_BACKENDS = ("matplotlib", "plotly", "bokeh", "none")
_COMMON_VISUALS = ("title", "xlabel", "ylabel", "legend")
_DOTS_PER_INCH = 100
_LEGEND_INCHES = 1.8
# Plotly takes its wide upper and lower margins out of the figure's height.
_PLOTLY_INCHES = 1.1


class Canvas:
    """A figure of named panels.

    Parameters
    ----------
    panels : sequence of str
        Names, which become the ``panel`` coordinate of the collection.
    visual_names : iterable of str
        The keys that ``visuals`` may have, beside title, xlabel, ylabel and legend.
    backend, plot_collection, visuals, **pc_kwargs
        The user's keywords. ``pc_kwargs`` go to ``PlotCollection.wrap``.
    panel_size : (float, float)
        Width and height of a panel in inches, unless the user gives a figure size.
    columns : int
        Panels in a row, unless the user gives ``col_wrap``.
    legend : bool
        Whether to leave room for a legend.
    color_by : (str, sequence), optional
        A dim and its values, to which colours are mapped; see `aesthetics`.
    """

    def __init__(
        self,
        panels: Sequence[str],
        visual_names: Iterable[str],
        *,
        backend: str | None = None,
        plot_collection: "PlotCollection | None" = None,
        visuals: Visuals | None = None,
        panel_size: tuple[float, float] = (6.0, 3.6),
        columns: int = 3,
        legend: bool = False,
        color_by: tuple[str, Sequence[Any]] | None = None,
        **pc_kwargs: Any,
    ) -> None:
        self._visuals = dict(visuals or {})
        known = [*visual_names, *_COMMON_VISUALS]
        if unknown := [name for name in self._visuals if name not in known]:
            raise EvidenceError(
                f"This plot has no visual {name_list(unknown)}. Use {name_list(known, len(known))}."
            )
        if plot_collection is None:
            layout = xr.DataArray(np.zeros(len(panels)), coords={"panel": _distinct(panels)})
            if color_by is not None:
                dim, values = color_by
                layout = layout.expand_dims({dim: list(values)})
                pc_kwargs["aes"] = {"color": [dim], **pc_kwargs.get("aes", {})}
            pc_kwargs.setdefault("col_wrap", columns)
            margin = _LEGEND_INCHES if legend and self.shows("legend") else 0.0
            plot_collection = _new_collection(layout, backend, panel_size, margin, pc_kwargs)
        self.collection = plot_collection
        self.backend = importlib.import_module(f"arviz_plots.backend.{plot_collection.backend}")
        targets = _targets(plot_collection)
        if len(targets) != len(panels):
            raise EvidenceError(
                f"This plot needs {len(panels)} panel(s), but plot_collection has {len(targets)}. "
                "Leave it out, or pass one of the right size."
            )
        self.panels = [Panel(self, *pair) for pair in zip(panels, targets, strict=True)]
        self.legend_entries: dict[str, dict[str, Any]] = {}

    def shows(self, visual: str) -> bool:
        """Whether the user has left a part of the plot on."""
        return self._visuals.get(visual) is not False

    def style(self, visual: str, **defaults: Any) -> dict[str, Any]:
        """Return a part's keywords, the user's taking the place of the defaults."""
        chosen = self._visuals.get(visual)
        return {**defaults, **(chosen if isinstance(chosen, Mapping) else {})}

    def aesthetics(self, **selection: Any) -> dict[str, Any]:
        """Return the colour, and whatever else the user has mapped, for a value of ``color_by``."""
        return {
            name: node["mapping"].sel(selection).item()
            for name, node in self.collection.aes.children.items()
            if "mapping" in node.data_vars and set(node["mapping"].dims) == set(selection)
        }

    def literal(self, text: object) -> str:
        """Keep a user's name from being read as markup."""
        if self.collection.backend == "plotly":
            return html.escape(str(text), quote=False)
        if self.collection.backend == "matplotlib":
            return str(text).replace("$", r"\$")
        return str(text)

    def finish(self, legend_title: str | None = None) -> "PlotCollection":
        """Add the legend, file what was drawn under ``viz`` and return the collection.

        ``get_viz(visual, "artists", panel=name)`` then lists what a visual drew on a panel.
        """
        names = _distinct([panel.name for panel in self.panels])
        if "panel" in self.collection.viz.coords:  # A collection that is reused keeps its names.
            names = self.collection.viz["panel"].values.tolist()
        for visual in {visual: None for panel in self.panels for visual in panel.artists}:
            artists = np.empty(len(names), dtype=object)
            for index, panel in enumerate(self.panels):
                artists[index] = panel.artists.get(visual, [])
            self.collection.viz[visual] = xr.Dataset(
                {"artists": ("panel", artists)}, coords={"panel": names}
            )
        if self.legend_entries and self.shows("legend"):
            self.backend.legend(
                self.collection,
                list(self.legend_entries.values()),
                [self.literal(label) for label in self.legend_entries],
                **self.style("legend", title=legend_title, **self._legend_defaults()),
            )
        return self.collection

    def _legend_defaults(self) -> dict[str, Any]:
        # Bokeh's own default pulls the legend over the panel.
        extra = {"margin": 5} if self.collection.backend == "bokeh" else {}
        return {"update_visuals": False, **extra}


class Panel:
    """One set of axes of a `Canvas`."""

    def __init__(self, canvas: Canvas, name: str, target: Any) -> None:
        self.canvas, self.name, self.target = canvas, name, target
        self.artists: dict[str, list[Any]] = defaultdict(list)

    def draw(
        self, visual: str, shape: str, *values: Any, legend: str | None = None, **defaults: Any
    ) -> None:
        """Draw a part of the plot, unless the user has turned it off.

        ``shape`` names a function of an arviz-plots back end and ``values`` are its arguments
        before ``target``: ``line`` and ``scatter`` (x, y), ``fill_between_y`` (x, low, high),
        ``hist`` (heights, left edges, right edges), ``hline``, ``vline``, ``hspan``, ``vspan``.
        For colours use "C0", "C1", ... and "B1" to "B3" (from strong to faint against the
        background); for line styles and markers, "C0", "C1", ... ``legend`` labels the part.
        """
        canvas = self.canvas
        if not canvas.shows(visual):
            return
        style = canvas.style(visual, **defaults)
        if legend is not None:
            canvas.legend_entries[legend] = self._legend_line(shape, style)
        if canvas.collection.backend == "plotly" and shape in ("hline", "vline"):
            style.setdefault("exclude_empty_subplots", False)
        self.artists[visual].append(getattr(canvas.backend, shape)(*values, self.target, **style))

    def text(self, visual: str, x: float, y: float, text: str, **defaults: Any) -> None:
        """Write at a point; align with ``horizontal_align`` and ``vertical_align``."""
        self.draw(visual, "text", x, y, self.canvas.literal(text), **defaults)

    def label(
        self, *, title: str | None = None, x: str | None = None, y: str | None = None
    ) -> None:
        """Set the title and the axis labels."""
        for visual, text in (("title", title), ("xlabel", x), ("ylabel", y)):
            if text is not None:
                self.draw(visual, visual, self.canvas.literal(text))

    def limits(self, axis: Literal["x", "y"], low: float, high: float) -> None:
        """Set the range of an axis."""
        getattr(self.canvas.backend, f"{axis}lim")((float(low), float(high)), self.target)

    def ticks(
        self, axis: Literal["x", "y"], positions: Iterable[float], labels: Iterable[object]
    ) -> None:
        """Put labelled ticks on an axis."""
        # Bokeh matches a label to a whole-numbered tick only if its key is an int.
        places = [int(at) if float(at).is_integer() else float(at) for at in positions]
        texts = [self.canvas.literal(label) for label in labels]
        getattr(self.canvas.backend, f"{axis}ticks")(places, texts, self.target)

    def few_ticks(self, axis: Literal["x", "y"], low: float, high: float) -> None:
        """Label a range at round values, few enough that many digits do not run together."""
        from matplotlib.ticker import MaxNLocator

        ticks = np.round(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high), 15)
        ticks = ticks[np.abs(ticks - (low + high) / 2) <= 0.56 * (high - low)]
        self.ticks(axis, ticks, [f"{tick:zg}" for tick in ticks])

    def log_ticks(self, axis: Literal["x", "y"], low: float, high: float) -> None:
        """Label an axis on which log10 of values from ``low`` to ``high`` was drawn.

        Only matplotlib's back end has a log scale of its own.
        """
        span = math.log10(high / low)
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        steps = (1,) if span > 3 else (1, 2, 5) if span > 1 else range(1, 10)
        values = [step * 10.0**power for power in powers[:: 1 + int(span // 8)] for step in steps]
        shown = [value for value in values if 0.999 * low <= value <= 1.001 * high]
        shown = shown if len(shown) > 1 else [low, high]
        self.ticks(axis, np.log10(shown), [f"{value:g}" for value in shown])

    def _legend_line(self, shape: str, style: Mapping[str, Any]) -> dict[str, Any]:
        """Legends of arviz-plots hold only lines, so areas and points get a thick one."""
        if shape.endswith("line") or shape == "step":
            return {key: style[key] for key in ("color", "linestyle", "width") if key in style}
        names = {"color": "color", "alpha": "alpha"}
        if self.canvas.collection.backend == "plotly":
            names["alpha"] = "opacity"
        return {"width": 6, **{name: style[key] for key, name in names.items() if key in style}}


def _new_collection(
    layout: xr.DataArray,
    backend: str | None,
    panel_size: tuple[float, float],
    margin: float,
    pc_kwargs: dict[str, Any],
) -> "PlotCollection":
    from arviz_base import rcParams
    from arviz_plots import PlotCollection

    backend = backend or rcParams["plot.backend"]
    if backend not in _BACKENDS:
        raise EvidenceError(f"Unknown backend '{backend}'. Use {name_list(_BACKENDS)}.")
    count = layout.sizes["panel"]
    columns = min(pc_kwargs["col_wrap"] or math.ceil(math.sqrt(count)), count)
    height = math.ceil(count / columns) * panel_size[1] + _PLOTLY_INCHES * (backend == "plotly")
    size = (columns * panel_size[0] + margin, height)
    figure = dict(pc_kwargs.pop("figure_kwargs", None) or {})
    if "figsize" not in figure and backend == "matplotlib":
        figure.update(figsize=size, figsize_units="inches")
    elif "figsize" not in figure:
        figure.update(figsize=[round(_DOTS_PER_INCH * side) for side in size], figsize_units="dots")
    if backend == "matplotlib":
        figure.setdefault("layout", "constrained")  # Legends outside the axes need it.
    return PlotCollection.wrap(
        layout.to_dataset(name="artists"),
        cols=["panel"],
        backend=backend,
        figure_kwargs=figure,
        **pc_kwargs,
    )


def _distinct(names: Sequence[str]) -> list[str]:
    """Number names that repeat, as a collection would merge their panels."""
    return [
        f"{name} ({count + 1})" if (count := names[:at].count(name)) else name
        for at, name in enumerate(names)
    ]


def _targets(collection: "PlotCollection") -> list[Any]:
    """List a collection's panels in reading order, however it was faceted."""
    plots = collection.viz["plot"]
    arrays = plots.data_vars.values() if isinstance(plots, xr.DataTree) else [plots]
    return [target for array in arrays for target in array.values.flat]
