"""What a reader's browser can ask for. No route tells a result, or takes the name of an image."""

import io
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Body, Cookie, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from PIL import Image

from mammostyle.errors import UserError
from mammostyle.study.database import Position, Study
from mammostyle.study.questionnaire import MAX_TEXT, checked_replies
from mammostyle.study.randomisation import Pair, Side

MAX_BODY_BYTES = 65_536
_COOKIE_SECONDS = 90 * 24 * 3600
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_Cookie = Annotated[str, Cookie(alias="reader")]
_Page = dict[str, Any]


def build_app(study: Study) -> FastAPI:
    """The web app. All lies below `/CODE/`, so only those given the address see patients."""
    app = FastAPI(openapi_url=None)
    app.include_router(_routes(study), prefix=f"/{study.code}")
    app.mount(
        f"/{study.code}", StaticFiles(directory=Path(__file__).with_name("static"), html=True)
    )

    @app.middleware("http")
    async def guard(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        code = request.scope["path"].removeprefix("/").partition("/")[0]
        length = int(request.headers.get("content-length", 0))
        if not secrets.compare_digest(code.encode(), study.code.encode()):
            return PlainTextResponse("Please use the whole address that you were given.", 404)
        if length > MAX_BODY_BYTES or "transfer-encoding" in request.headers:
            return JSONResponse({"detail": "That request is too long."}, 413)
        response = await proceed(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(UserError)
    @app.exception_handler(RequestValidationError)
    def refuse(request: Request, error: Exception) -> Response:
        detail = str(error) if isinstance(error, UserError) else "That request is malformed."
        return JSONResponse({"detail": detail}, 422)

    return app


def _routes(study: Study) -> APIRouter:
    router = APIRouter()
    home = f"/{study.code}/"

    def enrolled(cookie: _Cookie = "") -> Position:
        if (position := study.position(cookie)) is None:
            raise HTTPException(401, "Please begin with the survey.")
        return position

    @router.get("/page")
    def page(cookie: _Cookie = "") -> _Page:
        return _page(study, study.position(cookie))

    @router.post("/survey")
    def survey(replies: dict[str, str], response: Response, cookie: _Cookie = "") -> _Page:
        if study.position(cookie) is None:
            cookie = study.enrol(checked_replies(study.survey, replies))
            response.set_cookie("reader", cookie, _COOKIE_SECONDS, path=home, httponly=True)
        return page(cookie)

    @router.post("/tutorial")
    def tutorial(at: Annotated[Position, Depends(enrolled)], cookie: _Cookie = "") -> _Page:
        study.finish_tutorial(at.reader)
        return page(cookie)

    @router.get("/pairs/{token}")
    def pair(token: str, at: Annotated[Position, Depends(enrolled)]) -> Response:
        if token != at.token:
            raise HTTPException(404, "This is not your current round.")
        return Response(_bitmap(study, study.show(token)), media_type="image/bmp")

    @router.post("/pairs/{token}")
    def answer(
        token: str,
        side: Annotated[Side, Body(embed=True)],
        at: Annotated[Position, Depends(enrolled)],
        cookie: _Cookie = "",
    ) -> _Page:
        study.answer(at.reader, token, side)
        return page(cookie)

    @router.post("/leave")
    def leave(response: Response) -> _Page:
        response.delete_cookie("reader", path=home)
        return _page(study, None)

    return router


def _page(study: Study, at: Position | None) -> _Page:
    page: _Page = {"rounds": study.rounds}
    if at is None:
        questions = [{"name": name, **asdict(each)} for name, each in study.survey.items()]
        return page | {"stage": "survey", "questions": questions, "longest": MAX_TEXT}
    if not at.practised:
        return page | {"stage": "tutorial"}
    if at.round is None:
        return page | {"stage": "done"}
    return page | {"stage": "round", "round": at.round, "pair": f"pairs/{at.token}"}


def _bitmap(study: Study, pair: Pair) -> bytes:
    """Both images side by side in one uncompressed file.

    Neither then has an address, a length, a header or a time of arrival of its own, and the work
    done here is the same for either order.
    """
    halves = []
    for number in (pair.real, pair.synthetic):
        with Image.open(study.image(number)) as image:
            halves.append(np.asarray(image))
    both = np.hstack(halves if pair.real_side == "left" else halves[::-1])
    file = io.BytesIO()
    Image.fromarray(both).save(file, "BMP")
    return file.getvalue()
