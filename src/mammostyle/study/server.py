"""Put a study on a socket."""

import socket
from ipaddress import ip_address

import uvicorn

from mammostyle.errors import UserError
from mammostyle.study.app import build_app
from mammostyle.study.database import Study


def listen(host: str, port: int) -> socket.socket:
    """A listening socket, or a UserError that says why there is none."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UserError(
            f"Cannot listen on host={host} port={port}: {error.strerror}. "
            "Give an address of this machine and a free port; port=0 finds one."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_local(listener: socket.socket) -> bool:
    """Whether only this machine can connect."""
    return ip_address(listener.getsockname()[0]).is_loopback


def address(listener: socket.socket, study: Study) -> str:
    """The URL to give to readers."""
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if ip_address(host).is_unspecified else host
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/{study.code}/"


def build_server(study: Study) -> uvicorn.Server:
    """The study's web server. Start it with `run([listener])`."""
    if lost := [each for each in study.stimuli if not study.image(each.number).is_file()]:
        raise UserError(
            f"{len(lost)} of the study's images are missing, such as "
            f"{study.image(lost[0].number)}. Restore them; action=analyse works without."
        )
    config = uvicorn.Config(build_app(study), log_level="warning", timeout_graceful_shutdown=5)
    return uvicorn.Server(config)
