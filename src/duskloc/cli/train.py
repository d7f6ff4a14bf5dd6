"""`duskloc train features | enhancer`."""

from argparse import ArgumentParser, Namespace
from importlib import import_module

from pydantic import BaseModel

from duskloc.cli.options import add_model_options, resolve_model
from duskloc.errors import DusklocError
from duskloc.train.enhancer.options import EnhancerTraining
from duskloc.train.features.options import FeatureTraining

# Each has a package of its name under `duskloc.train`, and a flag that takes the result.
NETWORKS: dict[str, tuple[type[BaseModel], str, str]] = {
    "features": (FeatureTraining, "--features.model", "Train or fine-tune the feature network."),
    "enhancer": (EnhancerTraining, "--enhance.model", "Train the Transformer enhancer on images without pairs."),
}


def configure(parser: ArgumentParser) -> None:
    networks = parser.add_subparsers(required=True, metavar="NETWORK")
    for name, (options, _, summary) in NETWORKS.items():
        subparser = networks.add_parser(name, help=summary, description=summary)
        add_model_options(subparser, options)
        subparser.set_defaults(run=run, trained=name)


def run(args: Namespace) -> None:
    model, flag, _ = NETWORKS[args.trained]
    options = resolve_model(args, model)
    try:
        path = import_module(f"duskloc.train.{args.trained}.run").train(options)
    except ModuleNotFoundError as error:
        raise DusklocError(f"training needs {error.name}: install duskloc with its `train` extra") from error
    print(f"use the result with {flag} {path}")
