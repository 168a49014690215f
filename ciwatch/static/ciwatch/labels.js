// Moves a chart's labels apart, which only the browser can do, since it alone knows how wide they and the chart are.
// They come most pressing first. Those that do not fit are hidden until a zoom makes room.
const GAP = 10;
const MAX_SHIFT = 130; // pixels; further from its line, a label could not be traced to it
const ruler = document.createElement("canvas").getContext("2d");

function widthOf(text, { size, family }) {
  ruler.font = `${text.includes("<b>") ? "bold" : ""} ${size}px ${family}`;
  return GAP + Math.max(...text.split("<br>").map((line) => ruler.measureText(line.replace(/<\/?b>/g, "")).width));
}

// Labels that would touch form a block, which is centred on their lines and kept between `left` and `right`.
// Gives each label's distance from its line, by its index, or null if they do not all fit.
function place(labels, left, right) {
  const blocks = [];
  for (const label of labels.toSorted((one, other) => one.x - other.x)) {
    let members = [label];
    for (;;) {
      const width = members.reduce((sum, each) => sum + each.width, 0);
      const middle = members.reduce((sum, each) => sum + each.x, 0) / members.length;
      const start = Math.max(left, Math.min(middle - width / 2, right - width));
      if (!blocks.length || blocks.at(-1).end <= start) {
        blocks.push({ members, start, end: start + width });
        break;
      }
      members = [...blocks.pop().members, ...members];
    }
  }

  const shifts = new Map();
  for (let { members, start } of blocks) {
    for (const label of members) {
      shifts.set(label.index, Math.round(start + label.width / 2 - label.x));
      start += label.width;
    }
  }
  const fits = blocks.every(({ end }) => end <= right + 1) && [...shifts.values()].every((each) => Math.abs(each) <= MAX_SHIFT);
  return fits ? shifts : null;
}

// What Plotly.relayout must change, which is nothing once they are in place.
export function labelMoves(chart) {
  const { xaxis, font, width } = chart._fullLayout ?? {};
  const labels = (chart.layout?.annotations ?? [])
    .map((annotation, index) => ({ annotation, index }))
    .filter(({ annotation }) => annotation.captureevents);

  const shown = [];
  let shifts = new Map();
  for (const { annotation, index } of labels) {
    const label = { index, x: xaxis.d2p(annotation.x), width: widthOf(annotation.text, font) };
    const isInView = label.x >= 0 && label.x <= xaxis._length;
    const placed = isInView && place([...shown, label], -xaxis._offset, width - xaxis._offset);
    if (!placed) continue;
    shown.push(label);
    shifts = placed;
  }

  const moves = {};
  for (const { annotation, index } of labels) {
    const visible = shifts.has(index);
    if (visible !== (annotation.visible ?? true)) moves[`annotations[${index}].visible`] = visible;
    if (visible && shifts.get(index) !== annotation.ax) moves[`annotations[${index}].ax`] = shifts.get(index);
  }
  return moves;
}
