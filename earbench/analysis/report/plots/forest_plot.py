"""The scoreboard's forest plot at a journal's width. The page lays out the same panels to fit its screen."""

from matplotlib.figure import Figure

from earbench.analysis.report.benefits import CLEAR
from earbench.analysis.report.plots.figure_style import MUTED, figure_style, new_figure, wrapped
from earbench.analysis.report.plots.looks import of_level
from earbench.analysis.report.plots.plot_axes import grid_shape, name_rows, panel_axes, row_labels
from earbench.analysis.report.scoreboard import Board, cell_of, place_of, unit_of
from earbench.analysis.report.wording import plain, sentence_case

_MOST_PANELS = 24
_MOST_PANELS_ACROSS = 4


@figure_style()
def forest_plot(boards: list[Board]) -> Figure:
    panels = [(board, outcome) for board in boards for outcome in board.outcomes][:_MOST_PANELS]
    is_alike = len({board.factor for board in boards}) == 1
    n_rows, n_columns = shape = grid_shape(len(panels), _MOST_PANELS_ACROSS if is_alike else 2)
    height_in = max((0.2 + row_labels(board.compared)[1]) * len(board.compared) for board in boards)
    figure = new_figure(0.2 + n_rows * (0.95 + height_in), 1.5 + 1.8 * n_columns)
    for index, (axes, (board, outcome)) in enumerate(
        zip(panel_axes(figure, shape, len(panels)), panels, strict=True)
    ):
        for row, level in enumerate(board.compared):
            if (cell := cell_of(outcome, level)).places:
                (*ends, benefit), label = cell.places, of_level(board.factor, level)
                axes.plot(ends, [row, row], lw=1.1, label=label)
                fill = "auto" if cell.verdict in CLEAR else "white"
                axes.plot(benefit, row, "o", ms=5, mew=0.9, mfc=fill, label=label)
        axes.axvline(place_of(outcome, 0), color=MUTED, lw=0.7, zorder=1)
        name_rows(axes, row_labels(board.compared)[0], shown=index % n_columns == 0 or not is_alike)
        axes.set_xticks([place_of(outcome, tick) for tick in outcome.ticks], map(plain, outcome.ticks))
        letters = 72 // max(n_columns, 2)
        axes.set(xlim=(0, 100), xlabel=wrapped(unit_of(outcome, board), letters))
        axes.set_title(wrapped(sentence_case(outcome.name), letters), fontsize=8)
        axes.spines["left"].set_visible(False)
    baselines = " and ".join(dict.fromkeys(board.baseline for board in boards))
    figure.supxlabel(wrapped(f"Against {baselines}, with 95% intervals", 24 * n_columns + 24), fontsize=8)
    return figure
