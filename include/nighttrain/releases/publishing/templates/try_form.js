// The form. Each field has an `element`, and a `read` that gives its value, or undefined while it waits for one.

/** Make an element. Texts among the children stay text, whatever they hold. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function labelled(input, hint, ...controls) {
  const title = element("span", {}, input.column || input.name, " ", element("span", { className: "quiet" }, hint));
  return element("label", {}, title, ...controls);
}

function fieldFor(input, model) {
  if (input.holds === "pixels") return imageField(input);
  if (input.holds === "samples") return soundField(input);
  if (input.givenAs === "array" && !input.column) return noiseField(input);
  const makers = { number: numberField, text: textField, date: dateField, array: arrayField };
  return makers[input.givenAs](input, model.examples[0]?.[input.name] ?? null, model);
}

function numberField(input, example) {
  const box = element("input", { type: "number", step: "any", placeholder: "missing", value: example });
  function read() {
    if (box.validity.badInput) throw new Error(`${input.column}: expected a number, or nothing for a missing value.`);
    return box.value === "" ? null : box.valueAsNumber;
  }
  return { element: labelled(input, "", box), read };
}

function textField(input, example, model) {
  const box = input.isClass
    ? element("select", {}, ...model.classes.map((name) => new Option(name, name)))
    : element("input", { type: "text", placeholder: "missing", value: example });
  return { element: labelled(input, "", box), read: () => box.value };
}

function dateField(input, example, model) {
  // Swedish dates are written as this kind of input writes them, apart from the T.
  const clockAt = (seconds) => new Date(seconds * 1000).toLocaleString("sv-SE", { timeZone: model.timezone }).replace(" ", "T");
  const offsetAt = (seconds) => Date.parse(`${clockAt(seconds)}Z`) / 1000 - seconds;
  const value = example === null ? "" : clockAt(example).slice(0, 16);
  const box = element("input", { type: "datetime-local", min: "1000-01-02T00:00", max: "9999-12-30T00:00", value });
  function read() {
    if (!box.validity.valid) throw new Error(`${input.column}: expected a whole date and time, or nothing for a missing value.`);
    const clock = box.valueAsNumber / 1000;
    return box.value ? clock - offsetAt(clock - offsetAt(clock)) : null;
  }
  return { element: labelled(input, `in ${model.timezone}`, box), read };
}

function arrayField(input, example) {
  const box = element("textarea", { rows: 5, value: tensorData(input, example).join(" ").replace(/(\.\d{4})\d+/g, "$1") });
  function read() {
    const values = box.value.split(/[\s,;]+/).filter(Boolean).map(Number);
    if (values.length === sizeOf(input) && !values.some(Number.isNaN)) return values;
    throw new Error(`${input.column}: expected ${sizeOf(input)} numbers, got ${values.filter(Number.isFinite).length}.`);
  }
  return { element: labelled(input, `${input.shape.join(" × ")} numbers`, box), read };
}

function noiseField(input) {
  const normal = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
  const draw = () => Array.from({ length: sizeOf(input) }, normal);
  let values = draw();
  const button = element("button", { type: "button" }, "Draw new noise");
  button.onclick = () => {
    values = draw();
    button.dispatchEvent(new Event("input", { bubbles: true }));
  };
  return { element: button, read: () => values };
}

function soundField(input) {
  const [length] = input.shape;
  const picker = element("input", { type: "file", accept: "audio/*" });
  async function read() {
    const [file] = picker.files;
    if (!file) return undefined;
    // The browser mixes the channels and resamples. It takes no rate below 8,000, so that is done by leaving samples out.
    const stride = Math.ceil(8000 / input.sampleRate);
    const context = new OfflineAudioContext(1, length * stride, input.sampleRate * stride);
    const buffer = await context.decodeAudioData(await file.arrayBuffer()).catch(() => {
      throw new Error(`This browser cannot read ${file.name} as a sound. Choose a WAV or an MP3 file.`);
    });
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(context.destination);
    source.start(Math.max(0, length / input.sampleRate - buffer.duration) / 2);
    return (await context.startRendering()).getChannelData(0).filter((_, at) => at % stride === 0);
  }
  return { element: labelled(input, `the first ${length / input.sampleRate} seconds are heard`, picker), read };
}

function imageField(input) {
  const [height, width, channels] = input.shape;
  const picker = element("input", { type: "file", accept: "image/*" });
  const field = { element: labelled(input, `is stretched to ${width} × ${height} pixels`, picker), read };
  async function read() {
    const [file] = picker.files;
    if (!file) return undefined;
    field.image = await createImageBitmap(file).catch(() => {
      throw new Error(`This browser cannot read ${file.name} as an image. Choose a JPEG or a PNG file.`);
    });
    const rgba = canvasWith(field.image, width, height).getImageData(0, 0, width, height).data;
    if (channels === 3) return rgba.filter((_, at) => at % 4 !== 3);
    const grey = (at) => Math.round(0.299 * rgba[at] + 0.587 * rgba[at + 1] + 0.114 * rgba[at + 2]);
    return Array.from({ length: height * width }, (_, pixel) => grey(4 * pixel));
  }
  return field;
}

/** Stretch an image over a new white canvas, and return its context. */
function canvasWith(image, width, height) {
  const context = element("canvas", { width, height }).getContext("2d");
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  context.imageSmoothingQuality = "high";
  context.drawImage(image, 0, 0, width, height);
  return context;
}
