// Moves a chart's labels apart, which only the browser can do, since it alone knows how wide they and the chart are.
// They come most pressing first. Those that do not fit are hidden until a zoom makes room.
const GAP = 10;
const ruler = document.createElement("canvas").getContext("2d");

function widthOf(text, { size, family }) {
  ruler.font = `${text.includes("<b>") ? "bold" : ""} ${size}px ${family}`;
  return GAP + Math.max(...text.split("<br>").map((line) => ruler.measureText(line.replace(/<\/?b>/g, "")).width));
}

// Labels that would touch form a block, which is centred on their lines and kept between `left` and `right`.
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
  for (let { members, start } of blocks) {
    for (const label of members) {
      label.shift = Math.round(start + label.width / 2 - label.x);
      start += label.width;
    }
  }
}

// What Plotly.relayout must change, which is nothing once they are in place.
export function labelMoves(chart) {
  const { xaxis, font, width } = chart._fullLayout ?? {};
  const labels = (chart.layout?.annotations ?? [])
    .map((annotation, index) => ({ annotation, index }))
    .filter(({ annotation }) => annotation.captureevents);

  const shown = [];
  let room = width;
  for (const label of labels) {
    label.x = xaxis.d2p(label.annotation.x);
    label.width = widthOf(label.annotation.text, font);
    if (label.x < 0 || label.x > xaxis._length || label.width > room) continue;
    shown.push(label);
    room -= label.width;
  }
  if (shown.length) place(shown, -xaxis._offset, width - xaxis._offset);

  const moves = {};
  for (const { annotation, index, shift } of labels) {
    const visible = shift !== undefined;
    if (visible !== (annotation.visible ?? true)) moves[`annotations[${index}].visible`] = visible;
    if (visible && shift !== annotation.ax) moves[`annotations[${index}].ax`] = shift;
  }
  return moves;
}
