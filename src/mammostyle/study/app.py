"""What a reader's browser can ask for. No route tells a result, or takes the name of an image."""

import io
import json
import re
import secrets
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, FastAPI, Header, HTTPException, Request, Response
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
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
# A seat is the name of one reader's cookie. A browser may hold several, and each tab names its own.
_SEAT = re.compile("reader[_0-9a-f]*")
_Seat = Annotated[str, Header()]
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

    def enrolled(request: Request, seat: _Seat = "") -> Position:
        if (position := study.position(_seats(request).get(seat, ""))) is None:
            raise HTTPException(401, "This reader has left the study.")
        return position

    @router.get("/page")
    def page(request: Request, seat: _Seat = "") -> _Page:
        seats = _seats(request)
        at = study.position(seats.get(seat, ""))
        return _page(study, at) if at else _entrance(study, seats)

    @router.post("/seats")
    def take_seat(response: Response) -> str:
        seat, cookie = f"reader_{secrets.token_hex(4)}", secrets.token_urlsafe(24)
        response.set_cookie(seat, cookie, _COOKIE_SECONDS, path=home, httponly=True)
        return seat

    @router.post("/survey")
    def survey(replies: dict[str, str], request: Request, seat: _Seat = "") -> _Page:
        if not (cookie := _seats(request).get(seat)):
            raise UserError("Please allow cookies for this page. One keeps your place.")
        study.enrol(cookie, checked_replies(study.survey, replies))
        return page(request, seat)

    @router.post("/tutorial")
    def tutorial(request: Request, seat: _Seat = "") -> _Page:
        study.finish_tutorial(enrolled(request, seat).reader)
        return page(request, seat)

    @router.get("/pairs/{token}")
    def pair(token: str, request: Request, seat: _Seat = "") -> Response:
        if token != enrolled(request, seat).token:
            raise HTTPException(404, "This is not your current round.")
        return _bitmap(study, study.show(token))

    @router.post("/pairs/{token}")
    def answer(
        token: str, side: Annotated[Side, Body(embed=True)], request: Request, seat: _Seat = ""
    ) -> _Page:
        stored = study.answer(enrolled(request, seat).reader, token, side)
        if stored not in (side, None):
            raise HTTPException(
                409, f"You had already confirmed the {stored} image in another tab. That stands."
            )
        return page(request, seat)

    @router.post("/leave")
    def leave(request: Request, response: Response, seat: _Seat = "") -> _Page:
        seats = _seats(request)
        if seats.pop(seat, None):
            response.delete_cookie(seat, path=home)
        return _entrance(study, seats)

    return router


def _seats(request: Request) -> dict[str, str]:
    return {name: value for name, value in request.cookies.items() if _SEAT.fullmatch(name)}


def _entrance(study: Study, seats: Mapping[str, str]) -> _Page:
    """The survey, and before it the question of who is reading if this browser knows anybody."""
    readers = [
        {"seat": seat, "reader": _name(at), "round": at.round}
        for seat, cookie in seats.items()
        if (at := study.position(cookie))
    ]
    return {
        "rounds": study.rounds,
        "stage": "who" if readers else "survey",
        "readers": readers,
        "questions": [{"name": name, **asdict(each)} for name, each in study.survey.items()],
        "longest": MAX_TEXT,
    }


def _page(study: Study, at: Position) -> _Page:
    page: _Page = {"rounds": study.rounds, "reader": _name(at)}
    if not at.practised:
        return page | {"stage": "tutorial"}
    if at.round is None:
        return page | {"stage": "done"}
    return page | {"stage": "round", "round": at.round, "pair": f"pairs/{at.token}"}


def _name(at: Position) -> str:
    return f"Reader {at.reader} · {at.code}" if at.code else f"Reader {at.reader}"


def _bitmap(study: Study, pair: Pair) -> Response:
    """Both images side by side in one uncompressed file, and the box of each in a header.

    Neither then has an address, a length or a time of arrival of its own, and the work done here
    is the same for either order.
    """
    numbers = (pair.real, pair.synthetic)[:: 1 if pair.real_side == "left" else -1]
    with Image.open(study.image(numbers[0])) as left, Image.open(study.image(numbers[1])) as right:
        both = Image.new("L", (left.width + right.width, max(left.height, right.height)))
        both.paste(left)
        both.paste(right, (left.width, 0))
    boxes = json.dumps([(0, 0, *left.size), (left.width, 0, *right.size)])
    file = io.BytesIO()
    both.save(file, "BMP")
    return Response(file.getvalue(), media_type="image/bmp", headers={"Image-Boxes": boxes})
