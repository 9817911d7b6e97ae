// The answer. What an output holds decides how it is shown.

const MOST_CLASSES = 10;
const MOST_VALUES = 200;
const PREVIEW_PIXELS = 900;

const percent = (share) => `${(100 * share).toFixed(1)}%`;
const headline = (text) => element("p", { className: "headline" }, text);
const note = (text) => element("p", { className: "quiet" }, text);

/** Return the elements that show a model's outputs. `image` is the one that it was given, if any. */
function answerFor(model, outputs, image) {
  const holding = (what) => model.outputs.find((output) => output.holds === what);
  const preview = image && previewOf(image);
  const shown = preview ? [preview.canvas] : [];
  if (holding("boxes")) return [...shown, ...showBoxes(model, outputs, preview)];
  if (holding("class flags")) return [...shown, ...showLabels(model, outputs.probabilities, outputs.selected)];
  if (holding("class scores")) return [...shown, ...showClasses(model, outputs[holding("class scores").name], outputs.class_index)];
  for (const output of model.outputs) {
    const show = output.holds === "pixels" ? showPicture : showValues;
    shown.push(...show(output, outputs[output.name]));
  }
  return shown;
}

function previewOf(image) {
  const scale = PREVIEW_PIXELS / Math.max(image.width, image.height);
  return canvasWith(image, Math.ceil(image.width * scale), Math.ceil(image.height * scale));
}

function scoreRow(name, score, colour) {
  const bar = element("div", { className: "bar" });
  bar.style.setProperty("--share", percent(score));
  if (colour) bar.style.setProperty("--accent", colour);
  return element("div", { className: "score" }, element("span", {}, name), element("span", {}, percent(score)), bar);
}

function showClasses(model, scores, chosen) {
  const ranked = [...scores.keys()].sort((first, second) => scores[second] - scores[first]);
  const answer = chosen?.[0] ?? ranked[0];
  return [
    headline(model.classes[answer]),
    ...(answer === ranked[0] ? [] : [note("The model's threshold prefers this class to the likeliest one.")]),
    ...ranked.slice(0, MOST_CLASSES).map((index) => scoreRow(model.classes[index], scores[index])),
  ];
}

function showLabels(model, scores, selected) {
  const ranked = [...scores.keys()].sort((first, second) => scores[second] - scores[first]);
  const names = ranked.filter((index) => selected[index]).map((index) => model.classes[index]);
  return [
    headline(names.join(", ") || "No label"),
    ...ranked.slice(0, MOST_CLASSES).map((index) => scoreRow(model.classes[index], scores[index])),
  ];
}

function showBoxes(model, { boxes, classes, scores, count }, context) {
  const { width, height } = context.canvas;
  const slots = [...scores.keys()].filter((slot) => slot < count[0] && scores[slot] >= model.threshold);
  const colourOf = (slot) => `hsl(${45 + 137.5 * classes[slot]} 85% 55%)`;
  context.font = "600 26px system-ui, sans-serif";
  context.lineWidth = 5;
  for (const slot of [...slots].reverse()) {
    const [top, left, bottom, right] = boxes.subarray(4 * slot, 4 * slot + 4);
    const name = model.classes[classes[slot]];
    context.strokeStyle = context.fillStyle = colourOf(slot);
    context.strokeRect(left * width, top * height, (right - left) * width, (bottom - top) * height);
    const tagWidth = context.measureText(name).width + 16;
    const tagLeft = Math.max(0, Math.min(left * width - 2.5, width - tagWidth));
    const tagTop = Math.max(0, top * height - 36);
    context.fillRect(tagLeft, tagTop, tagWidth, 36);
    context.fillStyle = "black";
    context.fillText(name, tagLeft + 8, tagTop + 27);
  }
  return [
    headline(slots.length === 1 ? "1 object" : `${slots.length} objects`),
    ...slots.map((slot) => scoreRow(model.classes[classes[slot]], scores[slot], colourOf(slot))),
    note(`Boxes are shown from a score of ${percent(model.threshold)}.`),
  ];
}

function showPicture(output, values) {
  const [height, width, channels] = output.shape;
  const picture = new ImageData(width, height);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const colour = [0, 1, 2].map((channel) => values[pixel * channels + (channel % channels)]);
    picture.data.set([...colour, 255], 4 * pixel);
  }
  const canvas = element("canvas", { width, height, className: "generated" });
  canvas.getContext("2d").putImageData(picture, 0, 0);
  return [canvas, note(`${width} × ${height} pixels`)];
}

function showValues(output, values) {
  const texts = Array.from(values.slice(0, MOST_VALUES), (value) => Number(value.toPrecision(6)));
  const listed = texts.join(", ") + (values.length > MOST_VALUES ? ", …" : "");
  return [values.length === 1 ? headline(listed) : element("p", {}, listed), note(output.name)];
}
