"""`duskloc models list | fetch | keras`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from duskloc.files.outputs import Inputs, Output, marked
from duskloc.models import MODELS, cached, export, model_file

VGG16 = marked(rb"\x12\x05vgg16")  # the name of its graph


def configure(parser: ArgumentParser) -> None:
    parser.set_defaults(run=list_models)
    actions = parser.add_subparsers(metavar="ACTION")
    actions.add_parser("list", help="Say what each model is for and where its file is. The default.")

    fetch = actions.add_parser("fetch", help="Download and export models now, for a robot that will be offline.")
    fetch.add_argument("names", nargs="*", metavar="NAME", help=f"Of {', '.join(MODELS)}; all when none is given.")
    fetch.add_argument("--force", action="store_true", help="Export again, in place of the file that is there.")
    fetch.set_defaults(run=fetch_models)

    keras = actions.add_parser("keras", help="Export Keras's VGG-16 as vgg16. Needs the `keras` extra.")
    keras.add_argument("--weights", default="imagenet", help="`imagenet` (the default), or a Keras weights file.")
    keras.add_argument("--out", type=Path, metavar="FILE", help="Write here, for features.model, and leave vgg16 be.")
    keras.set_defaults(run=export_keras)


def list_models(_: Namespace) -> None:
    for name, model in MODELS.items():
        path = model_file(name)
        state = f"{path.stat().st_size / 1e6:.1f} MB" if path.exists() else "not fetched"
        print(f"{name:<9} {model.purpose} ({model.source})\n{'':<9} {path}: {state}")


def fetch_models(args: Namespace) -> None:
    for name, path in [(name, model_file(name)) for name in args.names or MODELS]:
        if MODELS[name].exporter and (args.force or not path.exists()):
            export(MODELS[name].exporter, cached(name))
        print(f"{name}: {path}")


def export_keras(args: Namespace) -> None:
    output = Output(args.out, VGG16, Inputs([Path(args.weights)])) if args.out else cached("vgg16")
    export("duskloc.models.vgg16:export_keras", output, weights=args.weights)
    print(f"vgg16: {output.path}; a map made with other weights needs `duskloc map rebuild`")
