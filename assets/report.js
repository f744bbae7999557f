// Draws a report's charts, in the browser. Each `.chart` holds its lines and axes as JSON.
{
  const FONT = "12px system-ui, sans-serif";
  const SOFT = "color-mix(in srgb, COLOR 14%, transparent)";

  const themed = (name) => () => getComputedStyle(document.body).getPropertyValue(name);

  function format(value, { isShare }, digits) {
    const style = isShare ? { style: "percent" } : { notation: Math.abs(value) >= 1e4 ? "compact" : "standard" };
    return value.toLocaleString("en-US", { ...style, maximumSignificantDigits: digits });
  }

  function element(parent, tag, className, text = "") {
    return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
  }

  function seriesOf({ name, color, look, points }) {
    const hasDots = (look === "dotted" && points.length <= 60) || points.length === 1;
    return {
      label: name,
      stroke: color,
      width: look === "guide" ? 1 : 1.75,
      dash: look === "guide" || look === "dashed" ? [5 * devicePixelRatio, 4 * devicePixelRatio] : undefined,
      fill: look === "area" || look === "steps" ? SOFT.replace("COLOR", color) : undefined,
      ...(look === "steps" && { paths: uPlot.paths.stepped({ align: 1 }) }),
      points: { show: hasDots, size: 6, fill: color },
      spanGaps: true,
    };
  }

  /** uPlot takes one value for each x, so a vertical stretch is made to lean, by far less than a pixel. */
  function columnsOf({ points }) {
    let last = Number.NEGATIVE_INFINITY;
    const xs = points.map(([x]) => {
      last = Math.max(x, last + 1e-12);
      return last;
    });
    return [xs, points.map(([, y]) => y)];
  }

  function axisOf(axis, more) {
    return {
      stroke: themed("--muted"),
      font: FONT,
      labelFont: FONT,
      ticks: { show: false },
      grid: { stroke: themed("--grid"), width: 1 },
      values: (_, ticks) => ticks.map((tick) => format(tick, axis, 6)),
      ...more,
    };
  }

  function yRange({ range: [from, to] = [] }) {
    return (_, least, most) => {
      const margin = 0.06 * (most - (from ?? least) || Math.abs(most) || 1);
      return [from ?? least - margin, to ?? most + margin];
    };
  }

  /** Shows each line's point nearest to the pointer. */
  function tooltip({ x, y, lines }) {
    let tip;
    return (plot) => {
      const { left } = plot.cursor;
      tip ??= element(plot.over, "div", "tip");
      tip.hidden = !(left >= 0);
      if (tip.hidden) return;
      const at = plot.posToVal(left, "x");
      const distance = (point) => Math.abs(point[0] - at);
      tip.replaceChildren();
      element(tip, "p", "", `${x.title}: ${format(plot.data[0][plot.cursor.idx], x, 5)}`);
      for (const [index, { name, color, look, points }] of lines.entries()) {
        const [from, to] = [points[0], points.at(-1)].map(([end]) => plot.valToPos(end, "x"));
        if (look === "guide" || !plot.series[index + 1].show || left < from - 20 || left > to + 20) continue;
        const row = element(tip, "div", "");
        element(row, "i", "").style.background = color;
        element(row, "span", "", name);
        element(row, "b", "", format(points.reduce((a, b) => (distance(b) < distance(a) ? b : a))[1], y, 4));
      }
      tip.classList.toggle("left", left > plot.over.clientWidth / 2);
    };
  }

  function draw(box) {
    const chart = JSON.parse(box.firstElementChild.textContent);
    const { x, y, lines } = chart;
    const data = uPlot.join(lines.map(columnsOf));
    const size = () => ({ width: box.clientWidth, height: x.isShare ? 280 : 240 });
    const widest = (_, labels) => 14 + 7 * Math.max(2, ...(labels ?? []).map((label) => label.length));
    const plot = new uPlot(
      {
        ...size(),
        padding: [8, 18, 0, 0],
        scales: {
          x: { time: false, min: x.range[0] ?? data[0][0], max: x.range[1] ?? data[0].at(-1) },
          y: { range: yRange(y) },
        },
        axes: [
          axisOf(x, { label: x.title, size: 24, labelSize: 20, space: x.isShare ? 44 : 64 }),
          axisOf(y, { label: y.title, size: widest, labelSize: 18, space: 40 }),
        ],
        series: [{}, ...lines.map(seriesOf)],
        legend: { live: false, markers: { width: 0, fill: (_, index) => lines[index - 1]?.color } },
        cursor: { y: false, points: { show: false } },
        hooks: { setCursor: [tooltip(chart)] },
      },
      data,
      box,
    );
    for (const [index, marker] of box.querySelectorAll(".u-marker").entries()) marker.dataset.look = lines[index].look;
    new ResizeObserver(() => plot.setSize(size())).observe(box);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plot.redraw(false, true));
  }

  for (const box of document.querySelectorAll(".chart")) draw(box);
}
