from .api import compare, downstream, evaluate, inspect, profile, sites, train, translate
from .errors import UserError
from .imaging.read import read_mammogram
from .inference.image import translate_image
from .inference.loading import load_translator
from .inference.transform import RandomTranslation
from .registry import register_dataset, register_encoder, register_metric, register_model
from .translator import Translator
from .workflows.run import Run, load_run

__all__ = [
    "RandomTranslation",
    "Run",
    "Translator",
    "UserError",
    "compare",
    "downstream",
    "evaluate",
    "inspect",
    "load_run",
    "load_translator",
    "profile",
    "read_mammogram",
    "register_dataset",
    "register_encoder",
    "register_metric",
    "register_model",
    "sites",
    "train",
    "translate",
    "translate_image",
]
