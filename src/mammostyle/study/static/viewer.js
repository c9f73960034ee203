// One image on a canvas, zoomed and moved by fingers, mouse or keys.

// At full zoom an image's longer side has this many CSS pixels. It is the same for every image,
// and so tells nothing of a file, and it gives each pixel of the largest image four.
const FULL_LENGTH = 4 * 4096;
const STEP = 1.5;
const STRIDE = 60;

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** The box of `image`, at `scale`, on a canvas of its own. */
function copy(image, [x, y, width, height], scale) {
  const size = { width: Math.ceil(width * scale), height: Math.ceil(height * scale) };
  const canvas = Object.assign(document.createElement("canvas"), size);
  canvas.getContext("2d").drawImage(image, x, y, width, height, 0, 0, size.width, size.height);
  return canvas;
}

export class Viewer {
  #canvas;
  #readout;
  #onGesture;
  #pointers = new Map();
  // The image, and its halvings. A browser that shrinks it in one step skips pixels.
  #levels = [];
  // CSS pixels to each of the image's, or 0 for as many as fit. It outlasts a turn of the tablet.
  #scale = 0;
  // The image's centre, in CSS pixels from the canvas's.
  #x = 0;
  #y = 0;

  /** `onGesture` hears "zoom" and "pan". */
  constructor(pane, onGesture) {
    const canvas = (this.#canvas = pane.querySelector("canvas"));
    this.#readout = pane.querySelector(".fit");
    this.#onGesture = onGesture;
    const keys = {
      "+": () => this.#zoomAbout(STEP),
      "=": () => this.#zoomAbout(STEP),
      "-": () => this.#zoomAbout(1 / STEP),
      0: () => this.#reset(),
      ArrowLeft: () => this.#pan(STRIDE, 0),
      ArrowRight: () => this.#pan(-STRIDE, 0),
      ArrowUp: () => this.#pan(0, STRIDE),
      ArrowDown: () => this.#pan(0, -STRIDE),
    };
    this.#readout.onclick = keys[0];
    pane.querySelector(".in").onclick = keys["+"];
    pane.querySelector(".out").onclick = keys["-"];
    // Keys act on the image that has the focus, or on both if neither has.
    addEventListener("keydown", (event) => {
      const elsewhere = (event.target.closest(".pane, dialog") ?? pane) !== pane;
      const modified = event.ctrlKey || event.metaKey || event.altKey;
      if (elsewhere || modified || !canvas.clientWidth || !(event.key in keys)) return;
      event.preventDefault();
      keys[event.key]();
    });
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, this.#place(event));
    };
    canvas.onpointermove = (event) => this.#drag(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    canvas.addEventListener("wheel", (event) => this.#scroll(event), { passive: false });
    // Otherwise Chromium takes a flick for a fling, and swallows the tap that follows it.
    canvas.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
    new ResizeObserver(() => this.#draw()).observe(canvas);
  }

  /** Show the `box` of `bitmap`: x, y, width and height. */
  show(bitmap, box) {
    let level = copy(bitmap, box, 1);
    this.#levels = [level];
    while (level.width > 128) {
      this.#levels.push((level = copy(level, [0, 0, level.width, level.height], 0.5)));
    }
    this.#reset();
  }

  clear() {
    // Safari frees a canvas late unless it is emptied, and has little room for them.
    for (const level of this.#levels.splice(0)) level.width = level.height = 0;
    this.#reset();
  }

  #reset() {
    this.#scale = 0;
    this.#draw();
  }

  /** The scale that fits the whole image, the present one, and the greatest. */
  #scales() {
    const { width, height } = this.#levels[0] ?? { width: 1, height: 1 };
    const fit = Math.min(this.#canvas.clientWidth / width, this.#canvas.clientHeight / height);
    return { fit, scale: Math.max(fit, this.#scale), full: FULL_LENGTH / Math.max(width, height) };
  }

  #place({ clientX, clientY }) {
    const box = this.#canvas.getBoundingClientRect();
    return { x: clientX - box.left - box.width / 2, y: clientY - box.top - box.height / 2 };
  }

  #scroll(event) {
    event.preventDefault();
    // A trackpad's pinch arrives as small steps with the control key.
    const rate = event.deltaMode ? 0.05 : event.ctrlKey ? 0.01 : 0.002;
    this.#zoomAbout(Math.exp(clamp(-event.deltaY * rate, -1, 1)), this.#place(event));
  }

  #drag(event) {
    const from = this.#pointers.get(event.pointerId);
    if (!from) return;
    const to = this.#place(event);
    const other = [...this.#pointers.values()].find((place) => place !== from);
    this.#pointers.set(event.pointerId, to);
    if (!other) return this.#pan(to.x - from.x, to.y - from.y);
    const span = ({ x, y }) => Math.max(1, Math.hypot(x - other.x, y - other.y));
    const middle = ({ x, y }) => ({ x: (x + other.x) / 2, y: (y + other.y) / 2 });
    this.#zoomAbout(span(to) / span(from), middle(from), middle(to));
  }

  /** What lay under `from` ends under `to`. */
  #zoomAbout(factor, from = { x: 0, y: 0 }, to = from) {
    const { fit, scale, full } = this.#scales();
    const next = clamp(scale * factor, fit, full);
    this.#x = to.x + ((this.#x - from.x) * next) / scale;
    this.#y = to.y + ((this.#y - from.y) * next) / scale;
    this.#scale = next > fit ? next : 0;
    if (this.#scale) this.#onGesture("zoom");
    this.#draw();
  }

  #pan(right, down) {
    this.#x += right;
    this.#y += down;
    if (this.#scale) this.#onGesture("pan");
    this.#draw();
  }

  #draw() {
    const canvas = this.#canvas;
    const { clientWidth, clientHeight } = canvas;
    canvas.width = Math.round(clientWidth * devicePixelRatio);
    canvas.height = Math.round(clientHeight * devicePixelRatio);
    const { fit, scale } = this.#scales();
    this.#readout.textContent = `${(scale / fit || 1).toFixed(1)}×`;
    if (!this.#levels.length) return;

    const width = this.#levels[0].width * scale;
    const height = this.#levels[0].height * scale;
    const slackX = Math.max(0, width - clientWidth) / 2;
    const slackY = Math.max(0, height - clientHeight) / 2;
    this.#x = clamp(this.#x, -slackX, slackX);
    this.#y = clamp(this.#y, -slackY, slackY);

    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    // Grain is shown as it is, once its pixels are large enough to be drawn evenly.
    context.imageSmoothingEnabled = scale < 2;
    const level = this.#levels.findLast((each) => each.width >= width * devicePixelRatio);
    const left = (clientWidth - width) / 2 + this.#x;
    const top = (clientHeight - height) / 2 + this.#y;
    context.drawImage(level ?? this.#levels[0], left, top, width, height);
  }
}
