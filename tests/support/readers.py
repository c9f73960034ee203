"""Small reader studies, their servers, and readers who need no browser."""

import asyncio
import io
import threading
from contextlib import contextmanager

import httpx2
import numpy as np
from fastapi import Response
from PIL import Image
from scipy import ndimage

from mammostyle.imaging.write import write_png
from mammostyle.study.database import DATABASE, IMAGES, Study, create_database
from mammostyle.study.questionnaire import DEFAULT_QUESTIONNAIRE, read_questionnaire
from mammostyle.study.randomisation import KINDS, Stimulus
from mammostyle.study.server import address, build_server, listen

REPLIES = {"role": "Radiographer", "experience": "Never", "seen_synthetic": "No"}
STIMULI = [Stimulus(n, KINDS[n > 12], f"secret_{n}.png", n) for n in range(1, 25)]


def mammogram(seed, shape=(160, 128)):
    """A half-ellipse of blotchy tissue; the seed is the person."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[-1 : 1 : shape[0] * 1j, 0 : 1 : shape[1] * 1j]
    blotches = ndimage.zoom(rng.normal(size=(40, 32)), np.divide(shape, (40, 32)), order=1)
    tissue = 0.55 + 0.08 * blotches + 0.01 * rng.normal(size=shape)
    return tissue * (np.hypot(y / 0.9, x / rng.uniform(0.6, 0.85)) < 1)


def save_set(root, seeds, restyle=lambda pixels: pixels, shape=(160, 128)):
    for number, seed in enumerate(seeds):
        write_png(root / f"{number}.png", restyle(mammogram(seed, shape)))
    return root


def numbered_study(folder, survey=None, rounds=10):
    """Image n has the grey level 10 n, and a white top left corner. Up to 12 they are real."""
    for each in STIMULI:
        pixels = np.full((40, 32), 10 * each.number / 255)
        pixels[:10, :8] = 1
        write_png(folder / IMAGES / f"{each.number}.png", pixels, bits=8)
    survey = survey or read_questionnaire(DEFAULT_QUESTIONNAIRE)
    create_database(folder / DATABASE, {"rounds": rounds}, survey, STIMULI, [])
    return Study(folder)


class Network:
    """Stands before the server. `slow` and `lossy` are how the troubled requests begin."""

    def __init__(self):
        self.slow = self.lossy = None

    def before(self, app):
        async def troubled(scope, receive, send):
            request = f"{scope.get('method')} {scope.get('path', '')[1:].partition('/')[2]}"
            if self.lossy and request.startswith(self.lossy):
                self.lossy = None
                await app(scope, receive, asyncio.Queue().put)
                return await Response(status_code=502)(scope, receive, send)
            while self.slow and request.startswith(self.slow):
                await asyncio.sleep(0.02)
            return await app(scope, receive, send)

        return troubled


@contextmanager
def serving(study, port=0, network=None):
    server = build_server(study)
    network = network or Network()
    server.config.app = network.before(server.config.app)
    with listen("127.0.0.1", port) as listener:
        url = address(listener, study)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url
        finally:
            network.slow, server.should_exit = None, True
            thread.join()


class Reader(httpx2.Client):
    def __init__(self, url):
        # Plain HTTP needs no certificates, which are slow to load.
        super().__init__(base_url=url, trust_env=False, verify=False, timeout=120)

    def take_seat(self):
        if "seat" not in self.headers:
            self.headers["seat"] = self.post("seats").json()

    def begin(self, **replies):
        self.take_seat()
        self.post("survey", json=REPLIES | replies).raise_for_status()
        return self.post("tutorial").json()

    def look(self, page):
        """The numbers of the left and the right image of a `numbered_study`."""
        pair = np.asarray(Image.open(io.BytesIO(self.get(page["pair"]).content)))
        return [int(corner) // 10 for corner in pair[-1, [0, -1]]]

    def pick(self, page, side):
        return self.post(page["pair"], json={"side": side}).json()
