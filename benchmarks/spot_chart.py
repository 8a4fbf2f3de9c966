"""The replay's downtime against its cost, as an SVG."""

from html import escape
from pathlib import Path

from benchmarks.chart import text
from benchmarks.replay import STRATEGIES
from benchmarks.spot import LEADS

LEFT, TOP, WIDTH, HEIGHT = 60, 56, 660, 300
COLOURS = dict(zip(LEADS, ("#74c476", "#3182bd", "#d94801", "#756bb1"), strict=True))
NAMED_LEAD, MOST_SECONDS, LEAST_COST, MOST_COST = 330, 600, 0.95, 2.15


def x(cost):
    return round(LEFT + (cost - LEAST_COST) / (MOST_COST - LEAST_COST) * WIDTH, 1)


def y(seconds):
    return round(TOP + HEIGHT - seconds / MOST_SECONDS * HEIGHT, 1)


def draw(file, results, credit):
    bottom = TOP + HEIGHT
    parts = [
        text(LEFT, 22, "Mean seconds down for each lost spot node, in a replay", weight="bold")
    ]
    for seconds in range(0, MOST_SECONDS + 1, 120):
        parts.append(f'<path d="M{LEFT} {y(seconds)} h{WIDTH}" stroke="#e5e5e5"/>')
        parts.append(text(LEFT - 8, y(seconds) + 4, f"{seconds} s", "end"))
    parts += [text(x(cost / 4), bottom + 20, f"{cost / 4:g}", "middle") for cost in range(4, 9)]
    for number, (lead, colour) in enumerate(COLOURS.items()):
        points = [results[lead, strategy.name] for strategy in STRATEGIES]
        places = [(x(point.node_hours), y(point.gap)) for point in points]
        line = " ".join(f"{left},{top}" for left, top in places)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" opacity="0.5"/>')
        parts += [f'<circle cx="{cx}" cy="{cy}" r="4" fill="{colour}"/>' for cx, cy in places]
        legend = TOP + 110 - 22 * number
        parts.append(f'<circle cx="{x(1.7)}" cy="{legend - 4}" r="4" fill="{colour}"/>')
        parts.append(text(x(1.7) + 10, legend, f"A spare needs {lead} s"))
    for strategy in STRATEGIES:
        point = results[NAMED_LEAD, strategy.name]
        words = f"{strategy.name.replace('`', '')}: {point.gap:.0f} s"
        anchor = "end" if strategy.second_replica else "start"
        rise = 30 if strategy.second_replica else 8 if strategy.reserve else 0
        named = text(x(point.node_hours) + 10, y(point.gap) - rise, words, anchor, "bold")
        parts.append(f'<g fill="{COLOURS[NAMED_LEAD]}">{named}</g>')
    parts.append(
        text(LEFT + WIDTH / 2, bottom + 42, "Node-hours for each hour of a workload", "middle")
    )
    parts.append(f'<g font-size="11" fill="#555">{text(LEFT, bottom + 66, escape(credit))}</g>')
    size = f'width="{LEFT + WIDTH + 40}" height="{bottom + 78}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    Path(file).write_text("\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"]))
