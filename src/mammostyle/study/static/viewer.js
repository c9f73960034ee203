// One image on a canvas, zoomed and moved by fingers, mouse or keys.

const MAX_ZOOM = 16;
const STEP = 1.5;
const ARROWS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export class Viewer {
  #canvas;
  #readout;
  #onGesture;
  #source = document.createElement("canvas");
  #pointers = new Map();
  #zoom = 1;
  // The image's centre, in CSS pixels from the canvas's.
  #x = 0;
  #y = 0;

  /** `onGesture` hears "zoom" and "pan". */
  constructor(pane, onGesture) {
    const canvas = (this.#canvas = pane.querySelector("canvas"));
    this.#readout = pane.querySelector(".fit");
    this.#onGesture = onGesture;
    this.#readout.onclick = () => this.#reset();
    pane.querySelector(".in").onclick = () => this.#zoomAbout(STEP);
    pane.querySelector(".out").onclick = () => this.#zoomAbout(1 / STEP);

    canvas.tabIndex = 0;
    canvas.onkeydown = ({ key }) => key in ARROWS && this.#pan(...ARROWS[key]);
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

  /** Show the left (0) or right (1) half of `pair`. */
  show(pair, half) {
    this.#source.width = pair.width / 2;
    this.#source.height = pair.height;
    this.#source.getContext("2d").drawImage(pair, -half * this.#source.width, 0);
    this.#reset();
  }

  clear() {
    this.#source.width = this.#source.height = 1;
    this.#reset();
  }

  #reset() {
    this.#zoom = 1;
    this.#draw();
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
    const zoom = clamp(this.#zoom * factor, 1, MAX_ZOOM);
    this.#x = to.x + ((this.#x - from.x) * zoom) / this.#zoom;
    this.#y = to.y + ((this.#y - from.y) * zoom) / this.#zoom;
    this.#zoom = zoom;
    if (zoom > 1) this.#onGesture("zoom");
    this.#draw();
  }

  #pan(right, down) {
    this.#x += right;
    this.#y += down;
    if (this.#zoom > 1) this.#onGesture("pan");
    this.#draw();
  }

  #draw() {
    const canvas = this.#canvas;
    const { clientWidth, clientHeight } = canvas;
    const fit = Math.min(clientWidth / this.#source.width, clientHeight / this.#source.height);
    const width = this.#source.width * fit * this.#zoom;
    const height = this.#source.height * fit * this.#zoom;
    const slackX = Math.max(0, width - clientWidth) / 2;
    const slackY = Math.max(0, height - clientHeight) / 2;
    this.#x = clamp(this.#x, -slackX, slackX);
    this.#y = clamp(this.#y, -slackY, slackY);
    this.#readout.textContent = `${this.#zoom.toFixed(1)}×`;

    canvas.width = Math.round(clientWidth * devicePixelRatio);
    canvas.height = Math.round(clientHeight * devicePixelRatio);
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.imageSmoothingQuality = "high";
    const left = (clientWidth - width) / 2 + this.#x;
    const top = (clientHeight - height) / 2 + this.#y;
    context.drawImage(this.#source, left, top, width, height);
  }
}
