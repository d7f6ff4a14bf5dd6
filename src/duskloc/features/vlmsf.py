"""What VLMSF compares: ORB features, a perceptual hash, a histogram and VGG-16's place descriptor."""

from dataclasses import replace

from duskloc.config import Config
from duskloc.features.histogram import histogram
from duskloc.features.orb import Orb
from duskloc.features.phash import perceptual_hash
from duskloc.features.vgg import Vgg
from duskloc.files.images import to_grey, to_uint8
from duskloc.types import Features, Frame


class Vlmsf:
    def __init__(self, config: Config) -> None:
        self._orb, self._vgg = Orb(config), Vgg(config)
        self.identity = f"vlmsf:{self._vgg.digest}"

    def __call__(self, frame: Frame) -> Features:
        image = to_uint8(frame.image)
        grey = to_grey(image)
        return replace(
            self._orb(frame),
            extractor=self.identity,
            place=self._vgg(image),
            cues={"phash": perceptual_hash(grey), "histogram": histogram(grey)},
        )
