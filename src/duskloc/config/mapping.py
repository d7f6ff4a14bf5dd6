from duskloc.config.section import Section


class MappingConfig(Section):
    refine_poses: bool = True
    """Adjust the given poses to the images, staying in their frame."""
