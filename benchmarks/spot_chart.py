"""The replay's downtime against its cost, as an SVG."""

from html import escape
from pathlib import Path

from benchmarks.chart import text
from benchmarks.replay import STRATEGIES
from benchmarks.spot import LEADS

MARGIN, TOP, WIDTH, HEIGHT = 60, 84, 380, 300  # of each panel
PANEL, BOTTOM = MARGIN + WIDTH + 20, TOP + HEIGHT
COLOURS = dict(zip(LEADS, ("#74c476", "#3182bd", "#d94801", "#756bb1"), strict=True))
NAMED_LEAD, MOST_SECONDS, LEAST_COST, MOST_COST = 330, 600, 0.95, 2.1


def x(cost):
    return round(MARGIN + (cost - LEAST_COST) / (MOST_COST - LEAST_COST) * WIDTH, 1)


def y(seconds):
    return round(BOTTOM - seconds / MOST_SECONDS * HEIGHT, 1)


def draw(file, results_by_traces, credit):
    """One panel for each set of traces, side by side."""
    title = "Mean seconds down for each lost spot node, in a replay"
    parts = [text(MARGIN, 22, title, weight="bold")]
    colours = _colours_of(next(iter(results_by_traces.values())))
    for number, (lead, colour) in enumerate(colours.items()):
        left = MARGIN + 4 + 110 * number
        parts.append(f'<circle cx="{left}" cy="40" r="4" fill="{colour}"/>')
        parts.append(text(left + 10, 44, f"ready in {lead} s"))
    for number, (name, results) in enumerate(results_by_traces.items()):
        panel = "\n".join(_panel(name, results))
        parts.append(f'<g transform="translate({PANEL * number})">{panel}</g>')
    parts.append(f'<g font-size="11" fill="#555">{text(MARGIN, BOTTOM + 66, escape(credit))}</g>')
    size = f'width="{PANEL * len(results_by_traces) + 40}" height="{BOTTOM + 78}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    Path(file).write_text("\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"]))


def _colours_of(results):
    return {lead: COLOURS[lead] for lead, _ in results}


def _panel(name, results):
    losses = next(iter(results.values())).losses
    yield text(MARGIN, TOP - 12, f"{escape(name)}: {losses:,} losses", weight="bold")
    for seconds in range(0, MOST_SECONDS + 1, 120):
        yield f'<path d="M{MARGIN} {y(seconds)} h{WIDTH}" stroke="#e5e5e5"/>'
        yield text(MARGIN - 8, y(seconds) + 4, f"{seconds} s", "end")
    for quarters in range(4, 9):
        yield text(x(quarters / 4), BOTTOM + 20, f"{quarters / 4:g}", "middle")
    yield text(MARGIN + WIDTH / 2, BOTTOM + 42, "Node-hours for each hour of a workload", "middle")
    for lead, colour in _colours_of(results).items():
        points = [results[lead, strategy.name] for strategy in STRATEGIES]
        places = [(x(point.node_hours), y(point.gap)) for point in points]
        line = " ".join(f"{left},{top}" for left, top in places)
        yield f'<polyline points="{line}" fill="none" stroke="{colour}" opacity="0.5"/>'
        yield from (f'<circle cx="{cx}" cy="{cy}" r="4" fill="{colour}"/>' for cx, cy in places)
    yield from _names_of_points(results)


def _names_of_points(results):
    """They stand in a column, each with a line to its point, since the points can lie close."""
    colours = _colours_of(results)
    lead = NAMED_LEAD if NAMED_LEAD in colours else min(colours)
    for number, strategy in enumerate(STRATEGIES):
        point, colour = results[lead, strategy.name], colours[lead]
        left, top = x(1.3), TOP + 40 + 24 * number
        words = f"{strategy.name.replace('`', '')}: {point.gap:.0f} s"
        start = left + 200 if strategy.second_replica else left - 4
        ends = f"{start},{top + 4 * strategy.second_replica} {x(point.node_hours)},{y(point.gap)}"
        yield f'<polyline points="{ends}" stroke="{colour}" stroke-dasharray="1 3"/>'
        yield f'<g fill="{colour}">{text(left, top, words, weight="bold")}</g>'
