"""Ready pods and replicas over time, as an SVG."""

from pathlib import Path

TITLES = {"none": "No scaler", "timer": "Fixed timer", "reactor": "reactor"}
FIRST, LAST = -8, 145
LEFT, WIDTH, PANEL, UNIT = 40, 700, 112, 30
LINE = 'stroke="#d94801" stroke-width="2"'


def x(seconds):
    return round(LEFT + (min(max(seconds, FIRST), LAST) - FIRST) / (LAST - FIRST) * WIDTH, 1)


def steps(series, zero, base):
    path = [f"M{x(FIRST)} {base - UNIT}"]
    path += [f"H{x(at - zero)} V{base - UNIT * value}" for at, value in series if at > zero - 0.2]
    return " ".join([*path, f"H{x(LAST)}"])


def text(left, top, words, anchor="start", weight="normal"):
    return (
        f'<text x="{left}" y="{top}" text-anchor="{anchor}" font-weight="{weight}">{words}</text>'
    )


def draw(file, stories, node_dies):
    height = PANEL * len(stories) + 70
    bottom, parts = height - 44, []
    for moment, label in ((0, "spot notice"), (node_dies, "the node dies")):
        parts.append(f'<path d="M{x(moment)} 24 V{bottom}" stroke="#bbb" stroke-dasharray="3"/>')
        parts.append(text(x(moment), 17, label, "middle"))
    for number, (name, (story, zero)) in enumerate(stories.items()):
        base = 18 + PANEL * (number + 1)
        summary = (
            f"{TITLES[name]}: {story.downtime():.1f} s down, {story.seconds_at(2):.1f} s at two "
            f"replicas, {story.new_pods} new pod{'s' * (story.new_pods != 1)}"
        )
        parts += [
            text(x(0) + 8, base - 2 * UNIT - 12, summary, weight="bold"),
            *(text(LEFT - 8, base - UNIT * count + 4, count, "end") for count in range(3)),
            f'<path d="{steps(story.ready, zero, base)} V{base} H{LEFT} Z" fill="#9ecae1"/>',
            f'<path d="{steps(story.replicas, zero, base)}" fill="none" {LINE}/>',
        ]
    parts += [
        text(x(second), bottom + 10, f"{second} s", "middle") for second in range(0, LAST, 20)
    ]
    parts += [
        f'<rect x="{LEFT}" y="{height - 22}" width="22" height="12" fill="#9ecae1"/>',
        text(LEFT + 28, height - 12, "ready pods"),
        f'<path d="M{LEFT + 120} {height - 16} h22" {LINE}/>',
        text(LEFT + 148, height - 12, "replicas"),
    ]
    size = f'width="{LEFT + WIDTH + 20}" height="{height}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    Path(file).write_text("\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"]))
