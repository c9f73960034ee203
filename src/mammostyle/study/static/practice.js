// The tutorial's pair is a drawing, so that it uses up no image and teaches nothing about either set.

const WIDTH = 1024;
const HEIGHT = 1280;
const STEPS = 12;

export function practicePair() {
  const pair = Object.assign(document.createElement("canvas"), { width: 2 * WIDTH, height: HEIGHT });
  const context = pair.getContext("2d");
  context.textAlign = "center";
  for (const print of ["Small things need zoom.", "Each image zooms by itself."]) {
    drawHalf(context, print);
    context.translate(WIDTH, 0);
  }
  return { bitmap: pair, boxes: [0, WIDTH].map((x) => [x, 0, WIDTH, HEIGHT]) };
}

function drawHalf(context, print) {
  const middle = HEIGHT / 2;
  for (let step = 0; step < STEPS; step++) {
    const size = 1 - step / (STEPS + 1);
    context.fillStyle = `hsl(0 0% ${8 + 6 * step}%)`;
    context.beginPath();
    context.ellipse(0, middle, 0.9 * WIDTH * size, 0.96 * middle * size, 0, -Math.PI / 2, Math.PI / 2);
    context.fill();
  }
  context.fillStyle = "black";
  context.beginPath();
  context.arc(WIDTH / 2, middle, 90, 0, 2 * Math.PI);
  context.fill();
  context.fillStyle = "white";
  context.font = "12px sans-serif";
  context.fillText(print, WIDTH / 2, middle + 4, 165);
}
